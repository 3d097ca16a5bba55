"""How well a concept model predicts its concepts and its target."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.metrics import roc_auc_score
from torch import Tensor

from relate.concepts.beliefs import Reader
from relate.concepts.tabular import outputs_of
from relate.results.metrics import prediction_scores


def concept_table(reader: Reader, beliefs: Tensor, labels: Tensor) -> pd.DataFrame:
    """One row for each concept, scored on the rows that have its label."""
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


def concept_accuracy(reader: Reader, beliefs: Tensor, labels: Tensor, cells: Tensor) -> float:
    """Over the binary and categorical concepts' ``cells``; NaN if there are none."""
    return float((reader.to_labels(beliefs) == labels)[cells & reader.discrete].double().mean())


def predictions(head: Any, beliefs: Tensor) -> np.ndarray:
    """Class probabilities, or values in the user's units."""
    outputs, encoding = outputs_of(head, beliefs).double(), head.encoding_
    if encoding.schema.classifies:
        return outputs.softmax(1).numpy()
    return outputs[:, 0].numpy() * encoding.target_scale + encoding.target_center


def main_score(head: Any, beliefs: Tensor, y: pd.Series) -> dict[str, float]:
    predicted = predictions(head, beliefs)
    if head.encoding_.schema.classifies:
        return {"accuracy": float(np.mean(predicted.argmax(1) == head.encoding_.target.encode(y)))}
    return {"rmse": prediction_scores(y, values=predicted)["rmse"]}


def leakage_table(head: Any, beliefs: Tensor, y: pd.Series) -> pd.DataFrame:
    """The head's scores on the beliefs, and on the beliefs rounded to their most likely values."""
    reader = head.encoding_.reader
    rounded = torch.where(reader.discrete[:, None], reader.of_labels(reader.to_labels(beliefs)), beliefs)
    table = {}
    for name, values in {"soft": beliefs, "hard": rounded}.items():
        if head.encoding_.schema.classifies:
            table[name] = prediction_scores(y, probabilities=predictions(head, values), classes=head.classes_)
        else:
            table[name] = prediction_scores(y, values=predictions(head, values))
    return pd.DataFrame(table).T.rename_axis("concepts")
