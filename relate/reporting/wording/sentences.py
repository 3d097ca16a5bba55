"""A finding, and the turns of phrase that findings on several subjects share."""

from typing import NamedTuple

import pandas as pd


class Finding(NamedTuple):
    quantity: str
    #: The id of the section that holds the evidence.
    section: str
    headline: str
    detail: str
    #: The pairs that it names, each as (source, target). The page has a plot of each.
    pairs: tuple[tuple[str, str], ...] = ()


def agreeing(count: int, singular: str, plural: str) -> str:
    return singular if count == 1 else plural


def counted(count: int, noun: str) -> str:
    """As in "1 pair" or "1,200 tested pairs"."""
    return f"{count:,} {agreeing(count, noun, noun + 's')}"


def capitalised(text: str) -> str:
    """Unlike ``str.capitalize``, it leaves the other letters alone."""
    return text[:1].upper() + text[1:]


def joined(*sentences: str) -> str:
    """One after another, without those that are empty."""
    return " ".join(filter(None, sentences))


def ends_of(pairs: pd.DataFrame) -> list[tuple[str, str]]:
    return list(zip(pairs["source"], pairs["target"], strict=True))


def pairs_named(pairs: pd.DataFrame) -> tuple[tuple[str, str], ...]:
    """Those that `named_pairs` spells out."""
    return tuple(ends_of(pairs.head(2 if len(pairs) <= 2 else 1)))


def not_tested(answers: pd.Series) -> str:
    """A sentence on the pairs that have no answer, if there are any."""
    count = int(answers.isna().sum())
    if not count:
        return ""
    return f"{count:,} of the {len(answers):,} pairs {agreeing(count, 'was', 'were')} not tested."


def named_pairs(pairs: pd.DataFrame) -> str:
    """As in "a with b, or c with d", or "a with b, or 5 other pairs"."""
    names = [f"{source} with {target}" for source, target in pairs_named(pairs)]
    if len(pairs) > len(names):
        names.append(counted(len(pairs) - len(names), "other pair"))
    return ", or ".join(names)
