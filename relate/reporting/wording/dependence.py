"""Which columns are related in the data, and how sure is that?"""

from collections.abc import Iterator

import pandas as pd

from relate.reporting.analysis.verdicts import STABLE, UNSTABLE, is_true
from relate.reporting.wording.formats import percent
from relate.reporting.wording.sentences import Finding, agreeing, counted, joined, not_tested, pairs_named
from relate.results.graph import Graph


def finding(pairs: pd.DataFrame) -> Finding:
    tested = int(pairs["dependent"].count())
    found = pairs[is_true(pairs["dependent"])]
    found = found.sort_values(["association", "dependence"], ascending=False, kind="stable")

    if not tested:
        headline = "Dependence was not measured."
        detail = "The graph section says why."
    elif found.empty:
        untested = not_tested(pairs["dependent"])
        subject = "No tested pair is" if untested else "No two columns are"
        headline = f"{subject} clearly related, given the others."
        detail = joined(untested, "Weak dependence can go unseen, most of all in a small table.")
    elif found["dependence"].isna().all():
        first = found.iloc[0]
        headline = f"The graph links {first.source} with {first.target}."
        detail = "It has no dependence figures, so each edge that it keeps counts as dependent, however weak."
    else:
        first = found.iloc[0]
        related = "the most closely related" if len(found) > 1 else "related"
        headline = f"{first.source} and {first.target} are {related}, given the other columns."
        among = counted(tested, "tested pair" if tested < len(pairs) else "pair")
        verb = agreeing(len(found), "is", "are")
        detail = f"{len(found):,} of {among} {verb} dependent: one column tells more about the other."
    return Finding("dependence", "graph", headline, detail, pairs_named(found.head(1)))


def stability_finding(graph: Graph | None) -> Iterator[Finding]:
    if graph is None:
        return
    frequencies = graph.stability().query("kept")["frequency"]
    if frequencies.empty:
        return
    stable = int((frequencies >= STABLE).sum())
    unstable = int((frequencies < UNSTABLE).sum())
    headline = (
        f"{stable:,} of the graph’s {len(frequencies):,} edges came back in at least "
        f"{percent(STABLE)} of {graph.refits:,} refits on half of the rows."
    )
    detail = f"{unstable:,} came back in fewer than half: do not rely on those." if unstable else ""
    yield Finding("dependence", "stability", headline, detail)


def unclear_edges(pairs: pd.DataFrame) -> Iterator[Finding]:
    unclear, kept = int(pairs["unclear"].sum()), int(pairs["kept"].sum())
    if unclear:
        headline = f"The dependence of {unclear:,} of the {kept:,} measured edges is unclear."
        detail = "The rows are too few to pin it down. The table marks the pairs concerned."
        yield Finding("caution", "pairs", headline, detail)
