"""What the command line's report claims where the target is noise and the rows are not independent."""

import warnings

import relate
from benchmarks import harness
from relate.cli.actions import fit_model
from relate.cli.dataset import Dataset
from relate.cli.options import Training
from relate.data.row_dependence import NOT_INDEPENDENT
from relate.reporting.analysis.arguments import Inputs
from relate.reporting.analysis.standing import CLEAR_LEAD, measure_standing
from relate.testing import simulate


def held_out(case: str, seed: int) -> dict[str, float]:
    simulation = simulate(case, seed=seed)
    assert simulation.y is not None
    with warnings.catch_warnings(action="ignore"):
        dataset = Dataset(simulation.X, simulation.y, "regression").set_aside(seed, [])
    model = fit_model(dataset, Training(), seed, quiet=True)
    X, y, aside = dataset.X, dataset.y, dataset.aside
    assert aside is not None
    predictor, others = relate.Predictor(model, X), {"rows": None, "concept_labels": None, "progress": False}
    train = X[~aside], y[~aside]
    inputs = Inputs.read(
        predictor, X[aside], y[aside], train=train, held_out=True, random_state=seed, **others
    )
    standing = measure_standing(predictor, inputs)
    return {
        "noticed": any(notice.startswith(NOT_INDEPENDENT) for notice in model.notices_),
        "r2": standing.scores["model"]["r2"],
        "claims_a_lead": standing.leads["constant"] >= CLEAR_LEAD,
    }


def main() -> None:
    ledger = harness.Ledger("dependent_rows", harness.parser(__doc__).parse_args())
    for seed in ledger.seeds:
        for case in ("repeats", "series", "walks", "linked-series"):
            ledger.measure(held_out, case=case, seed=seed)
    ledger.print_means(["case"])


if __name__ == "__main__":
    main()
