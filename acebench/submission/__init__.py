"""Packing a run or a suite into one file, checking such a file, and admitting it to a ranking."""
