"""Random tables whose values resemble totals, units, headers, dates and codes, in random dialects."""

import csv
import io
import random
import re
import warnings
from collections import Counter

import pandas as pd

from relate import RelateError

NAMES = ["name", "kind", "total", "kg", "date", "due_date", "mean", "größe", "n", "2019", "2020", "Q1"]
WORDS = [
    ["Total", "Average", "Good", "Total sales", "Sum"],
    ["kg", "m", "%", "mg/dl", "(none)", "n/d"],
    ["name", "kind", "total", "size"],
    ["AaBb", "AABB", "aabb", "Aabb"],
    ["mW", "MW", "kW"],
    ["038.9", "250.0", "250.00", "250.1"],
    ["007", "7", "12"],
    ["1,2", "1,3", "2", "3"],
    ["10-10-10", "20-10-10", "15-5-10"],
    ["18.00.00", "06.30.00", "10.10.10"],
    ["1.2.10", "1.10.2", "12.1.20"],
    ["# 1", "Note: none", "*", "€"],
]
NUMBERS = [(0, 3, 0), (-5, 5, 0), (1990, 2024, 0), (20_000, 60_000, 0), (1, 99, 3), (0, 5000, 2), (1, 9, 1)]
DATES = {
    "day-first": ["%d/%m/%Y", "%d/%m/%y", "%d.%m.%y", "%d-%m-%y", "%d-%b-%y"],
    "month-first": ["%m/%d/%Y", "%m/%d/%y", "%b %d, %Y"],
    "year-first": ["%Y-%m-%d", "%y-%m-%d", "%y/%m/%d"],
}


def random_column(rng, rows):
    kind = rng.choice(["words", "words", "numbers", "numbers", "numbers", "dates"])
    if kind == "words":
        words = rng.choice(WORDS)
        return rng.sample(words + rng.choices(words, k=rows - len(words)), rows)
    if kind == "dates":
        start, days = rng.choice([("1935-01-01", 25_000), ("2024-01-01", 10), ("2024-01-01", 300)])
        return [pd.Timestamp(start) + pd.Timedelta(days=rng.randrange(days)) for _ in range(rows)]
    low, high, digits = rng.choice(NUMBERS)
    gaps = rng.choice([0, 0, 0.2])
    return [
        None if rng.random() < gaps else round(rng.uniform(low, high), digits or None) for _ in range(rows)
    ]


def random_file(rng):
    """A file, the table in it, and the true value of each option."""
    rows, width = rng.choice([8, 15, 40]), rng.randint(2, 5)
    names, columns = rng.sample(NAMES, width), [random_column(rng, rows) for _ in range(width)]
    body = [row for row in zip(*columns, strict=True) if any(cell is not None for cell in row)]
    if rng.random() < 0.3:
        body.sort(key=lambda row: str(row[0]))
    order, (decimal, thousands) = rng.choice(list(DATES)), rng.choice([".,", (".", ""), ",.", (",", "")])
    style, gap = rng.choice(DATES[order]), rng.choice(["", "NA", "-"])

    def write(cell):
        if isinstance(cell, int | float):
            return f"{cell:,}".translate({ord(","): thousands, ord("."): decimal})
        return gap if cell is None else cell if isinstance(cell, str) else cell.strftime(style)

    delimiters = ";\t|" if thousands == "." else ",;\t|"  # between commas, 1.234 means what it says
    above = rng.choice([[], [], [["Results, 2024"], []]])
    lines = [*above, names, *([write(cell) for cell in row] for row in body)]
    text = [name for name, column in zip(names, columns, strict=True) if isinstance(column[0], str)]
    options = {"decimal": decimal, "dates": order, "header_row": len(above) + 1, "categorical": text}
    options |= {"skip_rows": [0], "delimiter": rng.choice(delimiters)}
    counted = [all(isinstance(cell, int | float | None) for cell in column) for column in columns]
    if rng.random() < 0.3 and any(counted[1:]):
        sums = [
            write(round(sum(filter(None, c)), 3)) if n else "" for c, n in zip(columns, counted, strict=True)
        ]
        lines.append(["Grand total", *sums[1:]])
        options["skip_rows"] = [0, len(lines)]
    file = io.StringIO()
    csv.writer(file, delimiter=options["delimiter"], quoting=rng.choice([0, 1])).writerows(lines)
    return (
        file.getvalue().encode(rng.choice(["utf-8", "utf-16", "cp1252"])),
        [names, *map(list, body)],
        options,
    )


def outcome(read, seed):
    """How the table came back: at once, or with the options that a refusal or a note named."""
    content, expected, truth = random_file(random.Random(seed))
    options, how = {}, "same"
    while True:
        with warnings.catch_warnings(record=True) as notes:
            warnings.simplefilter("always")
            try:
                table = read(content, **options)
            except RelateError as error:
                said, how = str(error), "refused" if how == "same" else how
            else:
                found = [list(table), *table.astype(object).where(table.notna(), None).to_numpy().tolist()]
                if found == expected:
                    return how
                said, how = " ".join(str(note.message) for note in notes), "noted"
        named = {
            name: truth[name] for name in truth if name not in options and re.search(rf"\b{name}\b", said)
        }
        assert named, f"seed {seed} differs, given {options}, and no other option is named: {said}"
        options |= named


def test_no_table_differs_silently(read):
    outcomes = Counter(outcome(read, seed) for seed in range(200))
    assert outcomes["same"] > 100, outcomes
