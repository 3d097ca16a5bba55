"""Plots of a model, drawn with matplotlib."""
