"""Checking plugins against the protocol."""
