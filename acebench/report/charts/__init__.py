"""Charts as records, and two ways to draw them: SVG for the page, and matplotlib for files."""
