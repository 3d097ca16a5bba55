"""How relate's loops are compiled."""

from collections.abc import Callable
from typing import Any

import numba

#: For what only compiled code calls. A way in from Python would take as long again to compile.
inner = numba.njit(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)


def compiled(function: Callable[..., Any]) -> Any:
    """Compiled at its first call, and kept on disk for later processes."""
    try:
        return numba.njit(function, nogil=True, cache=True, error_model="numpy")
    except RuntimeError:  # neither the package's folder nor the user's cache can be written
        return numba.njit(function, nogil=True, error_model="numpy")
