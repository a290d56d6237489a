"""Reaching a model's server, whatever format it speaks."""
