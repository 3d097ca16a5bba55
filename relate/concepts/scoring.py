"""How well a concept model predicts its concepts and its target."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from torch import Tensor

from relate.concepts.corrections.applying import Corrector
from relate.concepts.encoder.beliefs import Reader, Reading
from relate.errors import listing, warn
from relate.results.metrics import prediction_scores


def concept_table(reader: Reader, beliefs: Tensor, labelled: Tensor) -> pd.DataFrame:
    """One row for each concept, scored on the rows that have its label. A soft label is rounded."""
    labels = reader.to_labels(labelled)
    guesses, concepts, records = reader.to_labels(beliefs).numpy(), reader.concepts, []
    group_of = {j: group for group, members in concepts.groups.items() for j in members}
    for j, name in enumerate(concepts.names):
        known = ~labels[:, j].isnan().numpy()
        truth, guess = labels[known, j].numpy(), guesses[known, j]
        record: dict[str, Any] = {"concept": name, "group": group_of[j], "labelled": int(known.sum())}
        if len(truth) and concepts.kinds[name] == "continuous":
            record["rmse"] = float(np.sqrt(np.mean((guess - truth) ** 2)))
        elif len(truth):
            values, counts = np.unique(truth.astype(int), return_counts=True)
            record |= {"accuracy": float(np.mean(guess == truth)), "majority": counts.max() / len(truth)}
            if len(values) > 1:
                record["auc"] = np.mean([roc_auc_score(truth == v, beliefs[known, j, v]) for v in values])
        records.append(record)
    columns = ["concept", "group", "labelled", "accuracy", "majority", "auc", "rmse"]
    return pd.DataFrame(records, columns=columns).set_index("concept")


def concept_accuracy(reader: Reader, beliefs: Tensor, truth: Tensor, cells: Tensor) -> float:
    """Over the binary and categorical concepts' ``cells``; NaN if there are none."""
    return float(
        (reader.to_labels(beliefs) == reader.to_labels(truth))[cells & reader.discrete].double().mean()
    )


def main_score(corrector: Corrector, predicted: np.ndarray, y: pd.Series) -> dict[str, float]:
    if corrector.encoding.schema.classifies:
        return {"accuracy": float(np.mean(predicted.argmax(1) == corrector.encoding.target.encode(y)))}
    return {"rmse": prediction_scores(y, values=predicted)["rmse"]}


def leakage_table(
    corrector: Corrector, reading: Reading, y: pd.Series, truth: Tensor | None, classes: Any
) -> pd.DataFrame:
    """The head's scores on the rows as read, rounded, and with their labels."""
    encoding, table = corrector.encoding, {}
    # Whatever else the head takes of a concept could carry a leak as well.
    bare = Reading(encoding.reader.rounded(reading.beliefs), encoding.typical.expand_as(reading.extras))
    versions = {"soft": reading} | ({"hard": bare} if encoding.reader.discrete.any() else {})
    if truth is not None:
        versions["true"] = bare.believing(truth.where(truth[..., -1:] == 0, bare.beliefs))
    for name, version in versions.items():
        predicted = corrector.predictions(corrector.outputs(version))
        given = {"values": predicted} if classes is None else {"probabilities": predicted, "classes": classes}
        table[name] = prediction_scores(y, **given)
    if truth is None and (unchecked := encoding.concepts.continuous):
        warn(
            f"A continuous concept cannot be rounded, so a leak through {listing(unchecked, 5)} would not "
            "show; pass concept_labels to compare with the true values."
        )
    return pd.DataFrame(table).T.reindex(["soft", "hard", *{"true"} & set(table)]).rename_axis("concepts")
