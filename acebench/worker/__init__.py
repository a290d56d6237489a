"""What runs in a plugin's process. It needs only the few packages that the harness supplies."""
