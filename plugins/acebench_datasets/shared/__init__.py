"""What several datasets use: packaged text, scorers, and reading tables into samples."""
