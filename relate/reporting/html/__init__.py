"""The page: its sections, templates, style and scripts."""
