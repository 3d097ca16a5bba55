"""Named checks that a plugin keeps its side of the interface."""

from relate.testing.checks import check_plugin, parametrize_with_checks

__all__ = ["check_plugin", "parametrize_with_checks"]
