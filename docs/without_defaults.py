"""An extension of griffe, which reads the docstrings for the API pages."""

from typing import Any

import griffe


class WithoutDefaults(griffe.Extension):
    """Leave defaults to the signature. In the list of parameters, griffe guesses them wrongly.

    It gives all of ``a, b : int`` the default of ``a``, and takes the first of ``{"x", "y"}`` for one.
    """

    def on_object(self, *, obj: griffe.Object, **kwargs: Any) -> None:
        for section in obj.docstring.parsed if obj.docstring else ():
            if isinstance(section, griffe.DocstringSectionParameters):
                for parameter in section.value:
                    parameter.default = None
