"""Writing and reading a run folder, as `specs/run-format.md` lays it out."""
