"""From options to cells, and from cells to threads."""
