"""Loops that numba compiles. It is slow to import, so these modules are imported when they are used."""
