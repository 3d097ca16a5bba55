"""Seeing any model through one wrapper, and running an explainer on it."""
