"""The default explainers."""
