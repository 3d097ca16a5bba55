"""Save a small model of each kind in today's format, with what it predicts. No file is written twice.

Given the name of a release, and run with that release's code, it adds the models of default settings.
"""

import json
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import torch

import relate
from relate.storage.container import FORMAT
from relate_plugins import DGAP, Fixed

FOLDER = Path(__file__).parent / f"format-{FORMAT}"
OTHERS = ("full", "glasso", "neighborhood", "pc", "ges", "notears", "notears-mlp", "gran-dag", "lds")
OTHERS += ("screen", "vgae")
#: Each model's target and settings.
MODELS = {
    "default-classifier": ("grade", {}),
    "default-regressor": ("price", {}),
    "per-class": ("grade", {"structure": DGAP(per_class=True, target_node=True), "task": "gat-paper"}),
    "acyclic": ("price", {"structure": DGAP(acyclic=True, shared_network=True), "task": "gcn"}),
    "fixed": ("price", {"structure": Fixed(edges=[("size", "colour")]), "task": "mlp"}),
    "linear": ("grade", {"task": "linear"}),
    "stability": ("grade", {"structure": "neighborhood", "stability": 2}),
    **{name: ("price", {"structure": name, "task": "pairwise"}) for name in OTHERS},
}


def table():
    rng = np.random.default_rng(0)
    size, noise = rng.standard_normal((2, 400))
    X = pd.DataFrame({"size": size, "weight": np.exp(size + 0.5 * noise)}).round(3)
    X["colour"] = np.where(size + rng.standard_normal(400) > 0, "red", rng.choice(["None", "青"], 400))
    X["sold"] = rng.random(400) < 0.4
    X["day"] = (pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=400), "D")).astype(str)
    X.loc[::9, "weight"] = np.nan
    price = 100 + 20 * size * X["sold"] + noise
    return X, {"price": price.rename("price"), "grade": pd.qcut(price, 3, labels=list("abc")).astype(str)}


def keep(name, model, rows, network, **more):
    record = {"structure": network.structure_plugin.name, "task": network.task_plugin.name, **more}
    if hasattr(model, "classes_"):
        record["classes"] = model.classes_.tolist()
    outputs = model.predict_proba(rows) if "classes" in record else model.predict(rows)
    record["outputs"] = outputs.round(6).tolist()
    record["edges"] = json.loads(model.graph_.edges().to_json(orient="records"))
    model.save(FOLDER / f"{name}.relate")
    (FOLDER / f"{name}.json").write_text(json.dumps(record) + "\n")


def is_new(name):
    return not (FOLDER / f"{name}.relate").exists()


def add_table_model(name, target, **settings):
    if not is_new(name):
        return
    X, targets = table()
    if not (FOLDER / "rows.csv").exists():
        pd.concat([X[:10], X[10:11].assign(colour="unseen")]).to_csv(FOLDER / "rows.csv", index=False)
    rows = pd.read_csv(FOLDER / "rows.csv", keep_default_na=False, na_values=[""])
    model = relate.fit(X.assign(**{target: targets[target]}), target, random_state=0, **settings)
    keep(name, model, rows, model.network_)


def add_concept_model(name, **settings):
    if not is_new(name):
        return
    torch.manual_seed(0)
    x = torch.randn(400, 4)
    kinds = {"wings": "binary", "colour": ["red", "green", "blue"], "mass": "continuous"}
    labels = torch.stack([x[:, 0] > 0, x[:, :3].argmax(1), x[:, 3]], 1)
    model = relate.ConceptModel(torch.nn.Linear(4, 5), kinds, random_state=0, **settings)
    model.fit(x, labels, np.where(x[:, 0] * x[:, 3] > 0, "bird", "bat"))
    keep(name, model, x[:8], model._concept_head().network_, inputs=x[:8].tolist())


def main(release=None):
    warnings.simplefilter("ignore", relate.RelateWarning)
    FOLDER.mkdir(exist_ok=True)
    if release:
        add_table_model(f"{release}-classifier", "grade")
        add_table_model(f"{release}-regressor", "price")
        add_concept_model(f"{release}-concepts")
    else:
        for name, (target, settings) in MODELS.items():
            add_table_model(name, target, max_steps=200, **settings)
        add_concept_model("concepts", epochs=20, max_steps=200)


if __name__ == "__main__":
    main(*sys.argv[1:])
