"""Results rendered as tables, charts, a page and files. Nothing here works out a score."""
