"""Exact values of tree ensembles against a background, with one reader for each library."""
