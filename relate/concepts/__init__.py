"""Concept-bottleneck models: a graph between the concepts that an encoder predicts."""
