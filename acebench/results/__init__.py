"""What a run scored, gained and spent: numbers and records, with no rendering."""
