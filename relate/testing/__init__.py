"""For plugin authors: checks of the interface, tables whose truth is known, and scores on them."""

from relate.testing.benchmarking import benchmark
from relate.testing.checks import check_plugin, parametrize_with_checks
from relate.testing.simulations.catalogue import simulate

__all__ = ["benchmark", "check_plugin", "parametrize_with_checks", "simulate"]
