"""vgae on hidden edges beside torch_geometric's VGAE, and LatentGraphVAE beside a plain VAE on digits.

python -m benchmarks.autoencoders
"""

import numpy as np
import torch
from sklearn.datasets import load_digits
from sklearn.metrics import roc_auc_score
from torch import nn

import relate
from benchmarks.harness import Ledger, parser
from relate.testing import simulate
from relate_plugins import VGAE, LatentGraphVAE

#: The plain VAE makes no use of the priors' networks, so it gets as many weights in wider layers.
HIDDEN = {"none": 131, "learned": 128, "full": 128}


def geometric_scores(features: np.ndarray, known: np.ndarray, seed: int) -> np.ndarray:
    """The model and the training of torch_geometric's own example, with the sizes and steps of ours."""
    from torch_geometric import nn as geometric
    from torch_geometric import seed_everything

    class Encoder(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.first = geometric.GCNConv(len(features), VGAE.hidden)
            self.mean, self.log_spread = (geometric.GCNConv(VGAE.hidden, VGAE.latent) for _ in range(2))

        def forward(self, x: torch.Tensor, edges: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
            hidden = self.first(x, edges).relu()
            return self.mean(hidden, edges), self.log_spread(hidden, edges)

    seed_everything(seed)
    x, edges = torch.tensor(features).float(), torch.tensor(known).nonzero().T
    model = geometric.VGAE(Encoder())
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    for _ in range(VGAE.steps):
        optimizer.zero_grad()
        (model.recon_loss(model.encode(x, edges), edges) + model.kl_loss() / len(x)).backward()
        optimizer.step()
    return model.decoder.forward_all(model.eval().encode(x, edges), sigmoid=False).detach().numpy()


def hidden_edges(part: str, rows: int, method: str, seed: int) -> dict[str, float]:
    """The hidden 15% of the edges against every pair that is no edge."""
    case = simulate("blocks", rows, seed)
    true = case.dependence.to_numpy()
    edges = np.random.default_rng(seed).permutation(np.argwhere(np.triu(true)))
    shown = edges[round(0.15 * len(edges)) :]
    known = np.zeros_like(true)
    known[shown[:, 0], shown[:, 1]] = known[shown[:, 1], shown[:, 0]] = True
    scores = case.X.corr().abs().to_numpy()  # which are also vgae's features
    if method == "torch_geometric":
        scores = geometric_scores(scores, known, seed)
    elif method != "correlation":
        structure = VGAE(case.X.columns.to_numpy()[shown].tolist(), direct=method == "vgae")
        scores = relate.learn_graph(case.X, structure, random_state=seed).probabilities().to_numpy()
    missing = np.triu(~known, 1)
    true, scores = true[missing], scores[missing]
    return {"auc": roc_auc_score(true, scores), "right_of_top_20": true[np.argsort(-scores)[:20]].sum()}


def digits(part: str, edges: str, seed: int) -> dict[str, float]:
    """Pixels of 8 and up are on. 1,400 images are for fitting and stopping, and the other 397 are scored."""
    images = np.random.default_rng(seed).permutation(load_digits().data >= 8)
    vae = LatentGraphVAE(64, hidden=HIDDEN[edges], likelihood="bernoulli", edges=edges)
    vae.fit(images[:1400], random_state=seed)
    unused = vae.latents.parameters() if edges == "none" else []
    return {
        "log_likelihood": vae.log_likelihood(images[1400:], samples=2000).mean(),
        "kept": len(vae.graph().edges()),
        "weights": sum(p.numel() for p in vae.parameters()) - sum(p.numel() for p in unused),
    }


def main() -> None:
    ledger = Ledger("autoencoders", parser(__doc__).parse_args())
    for seed in ledger.seeds:
        for rows in (500, 100):
            for method in ("vgae", "vgae:direct=false", "torch_geometric", "correlation"):
                ledger.measure(hidden_edges, part="hidden edges", rows=rows, method=method, seed=seed)
    for seed in ledger.seeds[:3]:
        for edges in HIDDEN:
            ledger.measure(digits, part="digits", edges=edges, seed=seed)
    ledger.print_means(["rows", "method"], part="hidden edges")
    ledger.print_means(["edges"], part="digits")


if __name__ == "__main__":
    main()
