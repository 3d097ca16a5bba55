"""Which pairs of columns act together in the data, with no model."""
