"""The metered model handle and the backends behind it."""
