"""The graph between CUB's 112 concepts, as the crowd labelled them for single images."""

from pathlib import Path

import matplotlib.pyplot as plt

import relate
from benchmarks.concepts_data import cub_images
from benchmarks.harness import Ledger, parser


def main() -> None:
    options = parser(__doc__, seeds=1)
    options.add_argument("--picture", type=Path, default=Path("docs/images/cub-graph.png"))
    ledger = Ledger("concepts-graph", options.parse_args())
    labels = cub_images(ledger.data).astype(bool)
    labels.columns = labels.columns.str.removeprefix("has_").str.replace("::", ": ").str.replace("_", " ")
    graph = relate.learn_graph(labels, random_state=ledger.seeds[0])
    edges = graph.edges().drop(columns=["task_use", "task_use_stderr"])
    sources, targets = (edges[end].str.partition(": ") for end in ("source", "target"))
    print(graph, edges.head(12).to_string(), sep="\n")
    print(f"One attribute's values: {(sources[0] == targets[0]).sum()} edges")
    print(f"One value in two attributes: {(sources[2] == targets[2]).sum()} edges")
    graph.plot(ax=plt.figure(figsize=(17, 17)).gca())
    plt.savefig(ledger.options.picture, dpi=75, bbox_inches="tight")


if __name__ == "__main__":
    main()
