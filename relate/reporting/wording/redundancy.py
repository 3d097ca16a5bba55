"""Which columns are redundant, and why?"""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from relate.reporting.analysis import redundant_groups as relations
from relate.reporting.analysis.redundant_groups import Group, Redundancy, Relation
from relate.reporting.analysis.verdicts import is_true
from relate.reporting.wording.formats import fixed, in_words, percent
from relate.reporting.wording.sentences import Finding, counted, pairs_named
from relate.results.graph import Graph

#: For one group. Further ones mostly say the same of another member.
MOST_SENTENCES = 4
#: Where none is redundant, the most predictable column is named only above this. Less is mostly noise.
WORTH_NAMING = 0.05
#: Beside a direct link this close, nothing is called free of redundancy. Less doubts harmless ones too.
CLOSE_LINK = 0.95
#: A nested category is stated by at most so many of the other column's values.
MOST_VALUES = 3
#: A product that is not exact is worded without its constant if that is so close to 1.
NEARLY_ONE = 0.01
#: From here a share would round to 100%, which only an exact relation may claim.
_ROUNDS_TO_ALL = 0.995


def finding(redundancy: Redundancy, pairs: pd.DataFrame) -> Iterator[Finding]:
    groups = redundancy.groups
    measured = redundancy.table.dropna(subset="predictability")
    close_links = pairs[is_true(pairs["dependent"]) & (pairs["association"] >= CLOSE_LINK)]
    named: Sequence[str] = ()
    if groups:
        named = _columns_of(groups[0].relations[0])
        columns = sum(len(group.columns) for group in groups)
        headline = sentence(groups[0].relations[0])
        detail = f"In all, {columns:,} columns form {counted(len(groups), 'redundant group')}."
    elif redundancy.others:
        headline, detail = sentence(redundancy.others[0]), ""
        named = _columns_of(redundancy.others[0])
    elif len(measured) and len(close_links):
        link = close_links.loc[close_links["association"].idxmax()]
        named = [str(link.source), str(link.target)]
        headline = f"{link.source} and {link.target} may be redundant."
        detail = (
            f"Their direct link is {fixed(link.association, 2)}, though an additive model of the others "
            f"predicts at most {percent(measured['predictability'].max())} of any column."
        )
    elif len(measured):
        best = measured.loc[measured["predictability"].idxmax()]
        headline, detail = "No column is redundant.", ""
        if best.predictability > WORTH_NAMING:
            detail = f"The others predict {best.column} best, and only {percent(best.predictability)} of it."
    else:
        return
    among_named = pairs[pairs["source"].isin(named) & pairs["target"].isin(named)]
    plotted = pairs_named(among_named) if len(named) == 2 else ()
    yield Finding("redundancy", "redundancy", headline, detail, plotted)


def _columns_of(relation: Relation) -> Sequence[str]:
    """Those of a relation that two columns alone can have."""
    match relation:
        case relations.Copies(columns) | relations.Dummies(columns) | relations.ConstantSum(columns):
            return columns
        case relations.Nested(column=column, outer=outer):
            return [column, outer]
        case relations.WeightedSum(column, others) | relations.Predictable(column, _, others):
            return [column, *others]
    return []


def sentence(relation: Relation) -> str:
    match relation:
        case relations.Copies(columns):
            return f"{in_words(columns)} hold the same information: each gives the other exactly."
        case relations.Dummies(columns):
            return f"{in_words(columns)} are the dummies of one category: the others give each exactly."
        case relations.Total(column, parts):
            return f"{column} is the sum of {in_words(parts)}."
        case relations.ConstantSum(columns, value):
            return f"{in_words(columns)} always add up to {value:,.6g}."
        case relations.WeightedSum(column, parts):
            return f"{column} is exactly a weighted sum of {in_words(parts)}, up to a constant."
        case relations.Product(column, exact=True):
            return f"{column} is {_formula(relation)}."
        case relations.Product(column, share=share):
            return f"{column} is about {_formula(relation)}, which gives {_share(share)} of its variation."
        case relations.Nested(column, value, outer, outer_values) if len(outer_values) <= MOST_VALUES:
            values = " or ".join(map(_value, outer_values))
            return f"{column} is {_value(value)} exactly when {outer} is {values}."
        case relations.Nested(column, value, outer):
            return f"{outer} always tells whether {column} is {_value(value)}."
        case relations.Determined(column, outer):
            return f"{column} follows from {outer}: rows with the same {outer} have the same {column}."
        case relations.Predictable(column, predictability, predictors):
            return f"{column} is {_share(predictability)} predictable, mostly from {in_words(predictors)}."


def _formula(product: relations.Product) -> str:
    """As in "703 times weight divided by height squared"."""
    above: list[str] = []
    below: list[str] = []
    constant = float(f"{product.constant:.{6 if product.exact else 3}g}")
    for name, power in product.powers.items():
        (above if power > 0 else below).append(f"{name} squared" if abs(power) == 2 else name)
    if not product.exact and abs(constant - 1) < NEARLY_ONE:
        constant = 1
    if constant != 1 or not above:
        above.insert(0, f"{constant:,.10g}")
    return " divided by ".join([" times ".join(above), *below])


def _share(share: float) -> str:
    return "over 99%" if share >= _ROUNDS_TO_ALL else percent(share)


def _value(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.10g}" if isinstance(value, float | int) else f"“{value}”"


def group_sentences(group: Group) -> list[str]:
    distinct = dict.fromkeys(sentence(relation) for relation in group.relations)
    return list(distinct)[:MOST_SENTENCES]


def note(redundancy: Redundancy, graph: Graph | None) -> str:
    if graph is None:
        return "Redundancy was not measured. There is no graph."
    if redundancy.error is not None:
        return f"Redundancy was not measured. {redundancy.error}"
    text = (
        "Predictability is the share of a column’s variation that the others predict, in rows that were "
        "set aside. Grouped columns can stand in for each other."
    )
    if redundancy.wild:
        text += f" A few cells of {in_words(redundancy.wild)} lie so far out that they count as missing here."
    return text
