"""From a plugin's name and options to a checked object."""
