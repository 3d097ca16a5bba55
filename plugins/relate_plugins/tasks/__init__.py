"""The default tasks."""
