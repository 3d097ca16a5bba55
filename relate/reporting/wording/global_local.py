"""Global against local: which methods to believe, where they agree and part, and one unusual row."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from relate.reporting.analysis import deletion, edge_agreement
from relate.reporting.analysis.deletion import Deletion, Support
from relate.reporting.analysis.edge_agreement import EdgeAgreement
from relate.reporting.analysis.pipeline import Analysis
from relate.reporting.wording.formats import fixed, in_words, number, percent
from relate.reporting.wording.sentences import Finding, counted, joined
from relate.results.row_edges import LEAST_GAP

SECTION = "global-local"
VERDICTS = {
    Support.SUPPORTED: "supported",
    Support.UNCLEAR: "unclear",
    Support.NOT_SUPPORTED: "not supported",
}
#: Weights are nearly uniform if this share of them is close to it. More lets a few rows speak against that.
NEARLY_ALL = 0.95
#: The methods that a sentence names. It has room for all the default ones.
MOST_NAMED = 6


def findings(analysis: Analysis) -> Iterator[Finding]:
    """Only for a model that has a graph of its own, with an edge."""
    agreement = analysis.global_local.agreement
    if agreement is None:
        return
    yield _support(analysis)
    yield from _unusual_row(analysis)
    if len(agreement.ranks.columns) > 1:
        yield _agreement(agreement)
        yield from _parting(agreement)


def _support(analysis: Analysis) -> Finding:
    tests = analysis.global_local.deletions
    if not tests:
        detail = "It takes a model that predicts on a graph of two edges or more, and a method that runs it."
        return Finding("edge use", SECTION, "The deletion test was not run.", detail)

    supported, unclear, failed = ([name for name in tests if tests[name].support is one] for one in Support)
    headline = f"The deletion test supports {_listed(supported) or 'none of the methods'}"
    if supported and failed:
        headline += f", but not {_listed(failed)}"
    headline += "."

    doubts = []
    if any(tests[name].too_few_edges for name in unclear):
        doubts.append(f"With fewer than {deletion.FEWEST_EDGES} edges it can hardly tell any from chance.")
    elif unclear:
        doubts.append(f"It leaves {_listed(unclear)} unclear.")
    return Finding("edge use", SECTION, headline, joined(*doubts, _ratios(tests), *_even_weights(analysis)))


def _ratios(tests: Mapping[str, Deletion]) -> str:
    """For the best method, and for the worst."""
    ratios = [(name, fixed(test.ratio, 1)) for name, test in tests.items() if test.ratio is not None]
    if not ratios:
        return "Deleting random edges did not move the output."
    (best, most), (worst, least) = ratios[0], ratios[-1]
    sentence = (
        f"Deleting the top edges of {best} moves the output {most} times as far as deleting random ones"
    )
    return f"{sentence}." if best == worst else f"{sentence}; for {worst} it is {least} times."


def _even_weights(analysis: Analysis) -> Iterator[str]:
    for name, method in analysis.measurements.methods.items():
        uniform = method.scores.uniform
        if not uniform or (values := method.scores.local_pairs()) is None or values.empty:
            continue
        spread = float(np.nanquantile(np.abs(values.to_numpy() - uniform), NEARLY_ALL)) / uniform
        if spread <= LEAST_GAP:
            yield f"Of the values of {name}, {percent(NEARLY_ALL)} are within {percent(spread)} of uniform."


def _unusual_row(analysis: Analysis) -> Iterator[Finding]:
    if analysis.global_local.unusual is None:
        return
    position, method, edge = analysis.global_local.unusual
    label = analysis.inputs.table.labels[position]
    headline = f"Row {label} uses {_pair(edge['source'], edge['target'])} {edge['use']} than usual."
    size, usual = number(abs(edge["value"])), number(edge["usual"])
    detail = f"By {method} its size is {size}, against a mean of {usual}."
    yield Finding("edge use", SECTION, headline, detail, ((edge["source"], edge["target"]),))


def _agreement(agreement: EdgeAgreement) -> Finding:
    edges = f"the graph’s {counted(len(agreement.ranks), 'edge')}"
    if agreement.couples.empty:
        fewest = edge_agreement.FEWEST_EDGES
        detail = f"That takes two methods that both put {fewest} edges or more in an order."
        return Finding("edge use", SECTION, f"Agreement on {edges} was not tested.", detail)

    alike = agreement.alike
    if not alike:
        closest = agreement.couples.loc[agreement.couples["correlation"].idxmax()]
        detail = (
            f"The closest are {closest['first']} and {closest['second']}, "
            f"with a rank correlation of {fixed(float(closest['correlation']), 2)}."
        )
        return Finding("edge use", SECTION, f"No two methods clearly agree on the order of {edges}.", detail)

    weakest = fixed(agreement.weakest(alike), 2)
    strength = f"Their rank correlation is {weakest}{'' if len(alike) == 2 else ' or more'}."
    headline = f"On the order of {edges}, {_listed(alike)} agree."
    favourite, named = _common_favourite(agreement)
    return Finding("edge use", SECTION, headline, joined(strength, favourite), named)


def _common_favourite(agreement: EdgeAgreement) -> tuple[str, tuple[tuple[str, str], ...]]:
    """A sentence, and its pair: the edge whose worst place is the best, if that is in the top half."""
    ranks = agreement.ranks.loc[:, agreement.ranks.nunique() > 1]
    worst_places = ranks.max(axis=1, skipna=False).dropna()
    if worst_places.empty or worst_places.min() > len(ranks) / 2:
        return "", ()
    source, target = worst_places.index[worst_places.argmin()]
    place = "first" if worst_places.min() == 1 else f"in its top {worst_places.min():.0f}"
    sentence = f"Each of the {len(ranks.columns)} methods puts {_pair(source, target)} {place}."
    return sentence, ((source, target),)


def _parting(agreement: EdgeAgreement) -> Iterator[Finding]:
    outside = [
        f"The strongest pair of {method}, {_pair(source, target)}, is no edge of the graph."
        for method, source, target in agreement.outsiders[:1]
    ]
    named = tuple((source, target) for _, source, target in agreement.outsiders[:1])
    apart = agreement.couples[agreement.couples["correlation"] < edge_agreement.LEAST_CORRELATION]
    if apart.empty:
        yield from (Finding("edge use", SECTION, sentence, "", named) for sentence in outside)
        return

    furthest = apart.loc[apart["correlation"].idxmin()]
    first, second = str(furthest["first"]), str(furthest["second"])
    ranks = agreement.ranks
    places = ranks.iloc[(ranks[first] - ranks[second]).abs().argmax()]
    source, target = ranks.index[(ranks[first] - ranks[second]).abs().argmax()]
    detail = (
        f"Their rank correlation is {fixed(float(furthest['correlation']), 2)}: {_pair(source, target)} "
        f"is number {places[first]:.0f} for {first}, and number {places[second]:.0f} for {second}."
    )
    headline = f"The furthest apart are {first} and {second}."
    yield Finding("edge use", SECTION, headline, joined(detail, *outside), ((source, target), *named))


def _listed(methods: Sequence[str]) -> str:
    return in_words(methods, MOST_NAMED)


def _pair(source: str, target: str) -> str:
    return f"{source} · {target}"
