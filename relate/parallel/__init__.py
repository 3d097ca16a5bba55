"""Many fits at once, and one fit on many processes."""
