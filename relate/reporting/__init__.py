"""Comparison, verdicts, plots and the report."""
