"""Checking plugins and finished runs against the protocol."""
