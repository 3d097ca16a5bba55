"""For plugin authors: checks of the interface, and generated tables whose truth is known."""

from relate.testing.checks import check_plugin, parametrize_with_checks
from relate.testing.simulations.catalogue import simulate

__all__ = ["check_plugin", "parametrize_with_checks", "simulate"]
