"""What must hold of a plugin, grouped by the specification's chapters."""
