"""Exact values for tree ensembles, against a background.

``engine`` is the way in. The ``read_*`` modules put a library's trees into the one form of ``ensemble``,
``combining`` joins those of a wrapper's members, ``checking`` holds them to the model's own outputs, ``game``
lays them out as a game between the columns, and ``kernel`` has the compiled loops, with the algorithm. numba
is slow to import, so ``kernel`` is imported only where it is called.

For `relate.RowExplainer` the way in is ``prepared``. It goes through the background once, and ``lookup``
keeps the answers in tables, which the loops of ``lookup_kernel`` fill and read.
"""
