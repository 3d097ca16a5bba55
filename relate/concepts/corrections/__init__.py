"""Correcting concepts, and what a correction says about the others."""
