"""Statistics on plain arrays: no pandas and no torch."""
