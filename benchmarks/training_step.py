"""Forward, backward and update, against the paper's model on torch_geometric's DenseGATConv."""

import statistics
import time
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.nn import DenseGATConv

from benchmarks import harness
from relate.data.schema import Node, Schema
from relate_plugins import GAT, PaperGAT

BATCH, HIDDEN, HEADS, POSITION = 256, 32, 4, 16


class Peer(nn.Module):
    def __init__(self, p: int) -> None:
        super().__init__()
        self.positions = nn.Parameter(torch.randn(p + 1, POSITION))
        self.first = DenseGATConv(1 + POSITION + p, HIDDEN // HEADS, HEADS)
        self.second = DenseGATConv(HIDDEN, HIDDEN // HEADS, HEADS)
        self.output = nn.Linear(HIDDEN, 2)

    def forward(self, features: Tensor, adjacency: Tensor) -> Tensor:
        x, graph = features[..., 0], functional.pad(adjacency[0], (0, 1, 0, 1), value=1)
        row = x[:, None].expand(-1, len(self.positions), -1)
        states = torch.cat(
            [functional.pad(x, (0, 1))[..., None], self.positions.expand(len(x), -1, -1), row], -1
        )
        states = functional.elu(self.second(functional.elu(self.first(states, graph)), graph))
        return self.output(states[:, -1])


def stepper(module: nn.Module, p: int) -> Callable[[], None]:
    features, labels = functional.pad(torch.randn(BATCH, p, 1), (0, 1)), torch.randint(2, (BATCH,))
    edges = (torch.rand(1, 1, p, p) < 0.2).triu(1).float()
    adjacency, optimizer = edges + edges.mT, torch.optim.Adam(module.parameters(), fused=True)

    def step() -> None:
        optimizer.zero_grad()
        functional.cross_entropy(module(features, adjacency), labels).backward()
        optimizer.step()

    return step


def median_milliseconds(step: Callable[[], None], repeats: int) -> float:
    step(), step()
    times = []
    for _ in range(repeats):
        start = time.process_time() if torch.get_num_threads() == 1 else time.perf_counter()
        step()
        times.append((time.process_time() if torch.get_num_threads() == 1 else time.perf_counter()) - start)
    return 1000 * statistics.median(times)


def ratios(p: int, seed: int) -> dict[str, float]:
    torch.manual_seed(seed)
    schema = Schema(tuple(Node(f"x{j}", "numeric") for j in range(p)), Node("y", "categorical", 2))
    modules = {"peer": Peer(p), "gat": GAT().build(schema), "gat-paper": PaperGAT().build(schema)}
    times = {
        name: median_milliseconds(stepper(module, p), 25 if p < 50 else 5) for name, module in modules.items()
    }
    speedups = {f"{name} ratio": times["peer"] / times[name] for name in ("gat", "gat-paper")}
    return speedups | {f"{name} ms": value for name, value in times.items()}


def main() -> None:
    ledger = harness.Ledger("training_step", harness.parser(__doc__, seeds=3).parse_args())
    for seed in ledger.seeds:
        for p in (20, 112):
            ledger.measure(ratios, p=p, seed=seed)
    ledger.print_means(["p"])


if __name__ == "__main__":
    main()
