"""Named, immutable, exportable results."""
