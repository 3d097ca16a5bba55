"""Plots of plain arrays, on matplotlib."""
