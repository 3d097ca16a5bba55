"""Are the edges that come back in 90% of the refits the true ones? On alarm, against its moral graph."""

import functools
from pathlib import Path

import relate
from benchmarks import datasets, harness


def stable_edges(folder: Path, n_jobs: int, table: str, refits: int, seed: int) -> dict[str, float]:
    X, directed = datasets.known_graph(folder, table)
    truth = datasets.moral(directed)
    graph = relate.learn_graph(X, stability=refits, n_jobs=n_jobs, random_state=seed)
    figures = {"finished": graph.refits}
    for name, kept in {"stable": graph.frequencies() >= 0.9, "single": graph.adjacency()}.items():
        scores = datasets.edge_scores(truth, kept)
        figures |= {f"{name}_{figure}": scores[figure] for figure in ("edges", "precision", "recall")}
    return figures


def main() -> None:
    options = harness.parser(__doc__, seeds=1)
    options.add_argument("--refits", type=int, default=20)
    options.add_argument(
        "--jobs", type=int, default=1, help="with more, cpu_seconds misses the workers' time"
    )
    ledger = harness.Ledger("stability", options.parse_args())
    run = functools.partial(stable_edges, ledger.data, ledger.options.jobs)
    for seed in ledger.seeds:
        ledger.measure(run, table="alarm", refits=ledger.options.refits, seed=seed)
    ledger.print_means(["table", "refits"])


if __name__ == "__main__":
    main()
