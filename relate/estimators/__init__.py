"""Fitting a table: the scikit-learn estimators, `fit` and `learn_graph`."""
