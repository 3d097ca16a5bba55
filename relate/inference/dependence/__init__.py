"""Dependence between columns, in closed form: which pairs have it, how much, and what is redundant."""
