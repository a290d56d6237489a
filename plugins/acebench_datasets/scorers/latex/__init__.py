"""LaTeX answers, read into values that can be compared. Nothing is run as code."""
