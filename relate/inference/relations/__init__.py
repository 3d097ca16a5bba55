"""The ways in which some columns give another: as a copy, a sum, a product, a nested category, or roughly."""
