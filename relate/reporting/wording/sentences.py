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


def named_pairs(pairs: pd.DataFrame) -> str:
    """As in "a with b, or c with d", or "a with b, or 5 other pairs"."""
    ends = zip(pairs["source"], pairs["target"], strict=True)
    names = [f"{source} with {target}" for source, target in ends]
    if len(names) > 2:
        names = [names[0], counted(len(names) - 1, "other pair")]
    return ", or ".join(names)
