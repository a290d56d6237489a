"""What several datasets use: packaged text, and reading tables into samples."""
