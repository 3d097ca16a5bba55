"""How relate's loops are compiled, and kept on disk."""

import contextlib
import hashlib
import inspect
import re
import sys
from collections.abc import Callable
from typing import Any

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile

#: For what only compiled code calls. A way in from Python would take as long again to compile.
inner = numba.njit(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)


def compiled(function: Callable[..., Any]) -> Any:
    """Compiled at its first call, and kept on disk for later processes."""
    dispatcher = numba.njit(function, nogil=True, error_model="numpy")
    with contextlib.suppress(RuntimeError, OSError):  # no folder can be written, or there is no source
        dispatcher._cache = _Cache(function)
    return dispatcher


class _Cache(FunctionCache):
    """numba's cache, which here also heeds what a kernel imports, and treats a damaged file as none.

    numba looks only at the function's own file, though the functions and constants of others are compiled in.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = hashlib.sha256("".join(_sources(function.__module__)).encode()).digest()
        self._cache_file = IndexDataCacheFile(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # unpickling a damaged file may raise anything
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(OSError):  # on a full disk the loops still run
            super().save_overload(sig, data)


def _sources(module: str) -> list[str]:
    """The text of a module, and of those in its package that it imports from, directly or not."""
    package = module.partition(".")[0]
    modules, sources = [module], []
    for name in modules:  # the list grows as it is read
        sources.append(inspect.getsource(sys.modules[name]))
        imported = re.findall(rf"^from ({package}\.[\w.]+) import", sources[-1], re.MULTILINE)
        modules += [other for other in dict.fromkeys(imported) if other not in modules]
    return sources
