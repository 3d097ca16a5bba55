"""Shapley interaction values, and the engines that compute them."""
