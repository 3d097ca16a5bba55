"""The default structures."""
