"""Numbers as people write them: with either decimal mark, thousands separators and units."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from relate.data.cells import CODE, GAP_MARKS, is_gap
from relate.errors import RelateError

#: A column is text if none of its first values is a number. More see numbers that start late, and are slower.
_SAMPLED_TEXTS = 500
#: Up to this many distinct values that end in letters are categories. A higher bar takes more measurements
#: with a unit for them.
_FEW_WITH_UNIT = 10
_CURRENCY = r"(?:[A-Z]{0,2}\$|[€£¥₹₩₽]|USD|EUR|GBP|CHF)"
_PARTS = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+])?(?:(?P<before>{_CURRENCY}) ?)?(?P<inner_sign>-)?"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?\.?)(?P<exponent>[eE][-+]?\d+)?(?P<minus>-)?"
    r"(?: ?(?P<after>[%$€£¥₹₩₽°]|°?[^\W\d_]{1,5}(?:/[^\W\d_]{1,4})?[23]?))?(?(open)\))"
)
_GRAMMARS = {
    ".": re.compile(r"(?:\d*|[1-9]\d{0,2}([,' ])\d{3}(?:\1\d{3})*|[1-9]\d?(?:,\d\d)+,\d{3})(?:\.\d*)?"),
    ",": re.compile(r"(?:\d*|[1-9]\d{0,2}([.' ])\d{3}(?:\1\d{3})*)(?:,\d+)?"),
}
_NOT_DIGITS = {".": str.maketrans("", "", ",' "), ",": str.maketrans(",", ".", ".' ")}
_PLAIN_SIGNS = str.maketrans("−–’", "--'")
#: A number with a point that cannot be a thousands separator.
_SURELY_DECIMAL = r"^[-+]?(0?\.\d+|\d{4,}\.\d+|\d+\.(\d\d?|\d{4,}))([eE].*)?$"


@dataclass(frozen=True)
class Readings:
    """A column's distinct texts as numbers under each decimal mark: NaN where a text is not one."""

    by_mark: dict[str, np.ndarray]
    #: The marks that are the only way to read some text.
    needs: frozenset[str]
    unit: str = ""
    #: Every cell could as well be a list of answers, as in 1,3.
    lists: bool = False

    @classmethod
    def of(cls, texts: pa.Array) -> "Readings | None":
        """None for a column that does not hold mostly numbers."""
        if pc.any(pc.match_substring_regex(texts, rf"^({CODE}|\d{{16,}})$")).as_py():
            return None  # codes, whose leading zeros or last digits a number would lose
        is_gap_mark = pc.is_in(pc.utf8_lower(texts), pa.array(list(GAP_MARKS), texts.type))
        try:
            plain = pc.if_else(is_gap_mark, None, texts).cast(pa.float64()).to_numpy(zero_copy_only=False)
        except pa.ArrowInvalid:
            return cls._of_any(texts.to_pylist())
        if pc.any(pc.match_substring_regex(texts, _SURELY_DECIMAL)).as_py():
            return cls({".": plain, ",": np.full_like(plain, np.nan)}, frozenset("."))
        if pc.any(pc.match_substring(texts, ".")).as_py() or np.isnan(plain).all():
            return cls._of_any(texts.to_pylist())
        return cls({".": plain, ",": plain}, frozenset())

    @classmethod
    def _of_any(cls, texts: list[str]) -> "Readings | None":
        if len(texts) > _SAMPLED_TEXTS and not any(_parse(text)[0] for text in texts[:_SAMPLED_TEXTS]):
            return None
        parsed = [_parse(text) for text in texts]
        units = Counter(unit for values, unit in parsed if values)
        if not units:
            return None
        unit = units.most_common(1)[0][0]
        if unit.isalpha() and len(texts) <= _FEW_WITH_UNIT:
            return None  # '4G' and '5G' are categories
        # Beside $5 a bare 7 is dollars too; beside 5k or 5% it could be anything.
        accepted = (unit, "") if re.fullmatch(_CURRENCY, unit) else (unit,)
        values = [values if own in accepted or 0 in values.values() else {} for values, own in parsed]
        if sum(map(bool, values)) < sum(not is_gap(text) for text in texts) / 2:
            return None
        by_mark = {mark: np.array([value.get(mark, np.nan) for value in values]) for mark in _GRAMMARS}
        if all(map(_is_list, texts)) and any("," in text for text in texts):
            return (
                None if any(text.count(",") > 1 for text in texts) else cls(by_mark, frozenset(), lists=True)
            )
        return cls(by_mark, frozenset(next(iter(value)) for value in values if len(value) == 1), unit)

    def mark(self, name: str, texts: pa.Array, told: str | None, shown: set[str], notes: list[str]) -> str:
        """The decimal mark: the one that this column needs, or else the one on which the others agree."""
        point, comma = self.by_mark["."], self.by_mark[","]
        if self.lists:
            mark = told or ("." if "." in shown else ",")
            notes.append(
                f"Column {name!r} could hold lists of answers or decimal commas, and is read as "
                f"{'text' if mark == '.' else 'numbers'}; the options decimal and categorical change that."
            )
            return mark
        if told:
            return told
        if len(self.needs) == 2:
            first, second = (
                texts[int(np.argmax(~np.isnan(a) & np.isnan(b)))] for a, b in [(point, comma), (comma, point)]
            )
            raise RelateError(
                f"Column {name!r} mixes decimal points ({first}) and decimal commas ({second}); "
                "write its numbers one way, or set the option decimal."
            )
        if self.needs or not (differs := (point != comma) & ~np.isnan(point)).any():
            return next(iter(self.needs), ".")
        at = int(np.argmax(differs))
        doubt = f"The number {texts[at]} in column {name!r} could be {point[at]:g} or {comma[at]:g}"
        if len(shown) != 1:
            raise RelateError(f"{doubt}; set the option decimal to '.' or ','.")
        (mark,) = shown
        if mark == "," or "," in texts[at].as_py():
            notes.append(
                f"{doubt}, and is read as {self.by_mark[mark][at]:g}; the option decimal changes that."
            )
        return mark


def _is_list(text: str) -> bool:
    answers = [int(part) if re.fullmatch(r"1?[1-9]|10", part) else 0 for part in text.split(",")]
    return is_gap(text) or (all(answers) and answers == sorted(set(answers)))


def _parse(text: str) -> tuple[dict[str, float], str]:
    """The text's value under each decimal mark that can read it, and its unit."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_PLAIN_SIGNS)
    if text.lower().lstrip("+-") in ("inf", "infinity"):
        return dict.fromkeys(_GRAMMARS, -np.inf if text[0] == "-" else np.inf), ""
    parts = _PARTS.fullmatch(text)
    if not parts or (parts["before"] and parts["after"]):
        return {}, ""
    sign = -1 if parts["open"] or "-" in (parts["sign"], parts["inner_sign"], parts["minus"]) else 1
    values = {
        mark: sign * float(parts["digits"].translate(_NOT_DIGITS[mark]) + (parts["exponent"] or ""))
        for mark, grammar in _GRAMMARS.items()
        if grammar.fullmatch(parts["digits"])
    }
    return values, parts["before"] or parts["after"] or ""
