"""First-party base agents."""
