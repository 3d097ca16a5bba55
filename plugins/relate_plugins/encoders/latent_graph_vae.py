"""A variational auto-encoder with a learned graph between its latent nodes (He et al., ICLR 2019)."""

import copy
import math
import numbers
import secrets
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional
from tqdm.auto import tqdm

from relate import Graph, RelateError, Structure
from relate_plugins.encoders.latent_nodes import Draw, Gaussian, LatentNodes

#: The gates' logits where they are not learned.
FIXED_GATES = {"full": 30.0, "none": -30.0}
#: The gates start mostly open, so that a parent is tried before it is dropped.
INITIAL_GATE_LOGIT = 1.0
#: Of the noise in standardised inputs. Below 0, so that it pays to use the nodes from the start.
INITIAL_LOG_VARIANCE = -1.0
#: Without a floor on that noise, a constant column would earn an unbounded likelihood.
MIN_NOISE_VARIANCE = 0.01
#: Rows in a step: a steadier gradient against time.
BATCH_SIZE = 256
#: The gates' temperature falls by this factor a step, to a floor. Colder draws are nearer 0 or 1, and
#: have noisier gradients.
TEMPERATURE_DECAY, MIN_TEMPERATURE = 0.998, 0.1
#: Adam's rates: for the weights, and for the gates' logits and the noise's log variance, which go further.
LEARNING_RATE, FAST_LEARNING_RATE = 6e-3, 0.03
#: Steps over which the divergence's weight rises to 1, so that the nodes are in use before it counts.
#: The gates wait as long, since a parent is of no use until its child's prior has learned to read it.
WARM_UP_STEPS = 200
#: Steps between checks on the validation rows, and the checks without a gain that end a fit.
CHECK_EVERY, PATIENCE = 40, 6
#: Halfway to that end, the weights' rate is divided by this: a finer fit against a slower one.
PLATEAU_FACTOR = 3
#: Fewer validation rows are repeated, with other noise, up to this many: steadier checks against time.
VALIDATION_DRAWS = 2048
#: Rows, or draws of rows, in one pass without gradients: memory against the overhead of more passes.
ROWS_AT_ONCE = 8192


class LatentGraphVAE(nn.Module):
    """Finds a few latent nodes that account for the rows, and a directed graph between them.

    Calling it gives each row's latent values, so it serves as the encoder of a `relate.ConceptModel`
    where there are no concept labels.

    Parameters
    ----------
    inputs : int
        The numbers in one row. An image is flattened.
    nodes, node_size : int
        How many latent nodes there are, and how many numbers each holds.
    hidden : int
        The width of the encoder's and the decoder's two hidden layers.
    likelihood : {"gaussian", "bernoulli"}
        For numbers in any units, or for inputs from 0 to 1.
    edges : {"learned", "full", "none"}
        With "full" each node depends on all later ones. With "none" this is a plain VAE.
    sparsity : float
        The price of an edge, in nats a row. At 0 the loss is the bound alone, as in the paper.

    Attributes
    ----------
    concepts : dict
        The name of each latent value, as ``ConceptModel`` takes them.

    Examples
    --------
    >>> vae = LatentGraphVAE(X.shape[1], nodes=6).fit(X, random_state=0)  # doctest: +SKIP
    >>> vae.transform(X), vae.graph().edges()  # doctest: +SKIP
    """

    center: Tensor
    scale: Tensor
    fitted: Tensor

    def __init__(
        self,
        inputs: int,
        nodes: int = 8,
        *,
        node_size: int = 1,
        hidden: int = 128,
        likelihood: str = "gaussian",
        edges: str = "learned",
        sparsity: float = 0.003,
    ) -> None:
        super().__init__()
        _check_counts(inputs=inputs, nodes=nodes, node_size=node_size, hidden=hidden)
        if likelihood not in ("gaussian", "bernoulli"):
            raise RelateError(f"likelihood must be 'gaussian' or 'bernoulli', not {likelihood!r}.")
        if edges not in ("learned", *FIXED_GATES):
            raise RelateError(f"edges must be 'learned', 'full' or 'none', not {edges!r}.")
        Structure.check_number("sparsity", sparsity)
        self.likelihood = likelihood
        self.edges = edges
        self.sparsity = sparsity
        self._names = [f"z{node + 1}" for node in range(nodes)]
        self._shape = (nodes, node_size)
        parts = [""] if node_size == 1 else [f".{k + 1}" for k in range(node_size)]
        self.concepts = {name + part: "continuous" for name in self._names for part in parts}
        self._columns: pd.Index | None = None

        self.encoder = _perceptron(inputs, hidden, 2 * nodes * node_size)
        self.latents = LatentNodes(nodes, node_size)
        self.decoder = _perceptron(nodes * node_size, hidden, inputs)
        self.log_variance = nn.Parameter(torch.zeros(inputs))
        self.gate_logits = nn.Parameter(torch.zeros(nodes, nodes), requires_grad=edges == "learned")
        self.register_buffer("center", torch.zeros(inputs))
        self.register_buffer("scale", torch.ones(inputs))
        self.register_buffer("fitted", torch.tensor(False))

    def fit(
        self,
        X: Any,
        *,
        max_steps: int = 20_000,
        validation_fraction: float = 0.15,
        random_state: int | None = None,
        progress: bool | str = "auto",
    ) -> Self:
        """Train from fresh weights, and keep those with the best bound on some rows that are set aside.

        ``X`` has no gaps. The settings are as in ``relate.RelateClassifier``.
        """
        _check_counts(max_steps=max_steps)
        Structure.check_number("validation_fraction", validation_fraction, most=1, strict=True)
        random = _generator(random_state)
        x = self._read(X)
        aside = math.ceil(validation_fraction * len(x))
        if len(x) - aside < 2:
            raise RelateError(f"{len(x)} rows are too few to fit on some and validate on the others.")
        self._columns = X.columns if isinstance(X, pd.DataFrame) else None
        order = torch.randperm(len(x), generator=random)
        fitting, validation = x[order[aside:]], x[order[:aside]]
        self._start_afresh(fitting, random)
        with torch.enable_grad():
            self._train(fitting, validation, max_steps, random, progress)
        self.fitted.fill_(True)
        return self.eval()

    def forward(self, inputs: Any) -> Tensor:
        """``[rows, nodes * node_size]``: each node's posterior mean, given its parents at theirs."""
        x = self._read_fitted(inputs)
        return self._draw(x, self._kept(), x.new_zeros(len(x), *self._shape)).values.flatten(1)

    @torch.no_grad()
    def transform(self, X: Any) -> pd.DataFrame:
        """The latent values as a table, with the columns of ``concepts``."""
        values = torch.cat([self(part) for part in self._read_fitted(X).split(ROWS_AT_ONCE)]).cpu().numpy()
        return pd.DataFrame(values, X.index if isinstance(X, pd.DataFrame) else None, list(self.concepts))

    def graph(self) -> Graph:
        """The edges from a node to those whose prior it shapes, with each gate's probability."""
        self._check_fitted()
        scores = self._probabilities().detach().cpu().numpy()[None]
        score = "probability" if self.edges == "learned" else "given"
        return Graph(self._names, scores, scores > 0.5, method="latent-graph-vae", score=score, directed=True)

    @torch.no_grad()
    def log_likelihood(self, X: Any, samples: int = 1000, random_state: int | None = 0) -> np.ndarray:
        """Each row's log-likelihood in nats, by importance sampling. Few samples make it too low.

        It is the logarithm of the mean of p(x | z) p(z) / q(z | x), over draws of z from the posterior q.
        """
        _check_counts(samples=samples)
        random = _generator(random_state)
        estimates = []
        for part in self._read_fitted(X).split(max(1, ROWS_AT_ONCE // samples)):
            x = part.repeat_interleave(samples, 0)
            values, prior, posterior = self._draw(x, self._kept(), self._noise(len(x), random))
            log_ratio = (prior.log_density(values) - posterior.log_density(values)).sum((1, 2))
            log_weights = self._reconstruction(x, values) + log_ratio
            estimates.append(log_weights.view(-1, samples).logsumexp(1) - math.log(samples))
        return torch.cat(estimates).cpu().numpy()

    def _bound(self, x: Tensor, gates: Tensor, noise: Tensor, weight: float = 1.0) -> Tensor:
        """Each row's evidence lower bound, from one draw of the gates and of the nodes.

        bound = log p(x | z) - weight * KL(posterior || prior)
        """
        values, prior, posterior = self._draw(x, gates, noise)
        return self._reconstruction(x, values) - weight * posterior.divergence(prior).sum((1, 2))

    def _draw(self, x: Tensor, gates: Tensor, noise: Tensor) -> Draw:
        evidence = self.encoder((x - self.center) / self.scale)
        return self.latents(evidence.unflatten(1, (len(self._names), -1)), gates, noise)

    def _reconstruction(self, x: Tensor, values: Tensor) -> Tensor:
        """log p(x | z) for each row, in the inputs' own units."""
        decoded = self.decoder(values.flatten(1))
        if self.likelihood == "bernoulli":
            return -functional.binary_cross_entropy_with_logits(decoded, x, reduction="none").sum(1)
        log_variance = torch.logaddexp(self.log_variance, x.new_tensor(math.log(MIN_NOISE_VARIANCE)))
        standardised = (x - self.center) / self.scale
        log_densities = Gaussian(decoded, log_variance).log_density(standardised) - self.scale.log()
        return log_densities.sum(1)

    def _train(
        self, fitting: Tensor, validation: Tensor, steps: int, random: torch.Generator, progress: bool | str
    ) -> None:
        """Adam with early stopping. The weights of the best check are restored."""
        optimizer = self._optimizer()
        weights_group, gates_group, _ = optimizer.param_groups
        warm_up = min(WARM_UP_STEPS, steps / 4)
        checks = self._validation_draws(validation, random)
        best_score, best_state = -math.inf, None
        checks_since_best = 0

        hide_progress = None if progress == "auto" else not progress
        for step in tqdm(range(1, steps + 1), "latent graph", disable=hide_progress, leave=False):
            gates_group["lr"] = FAST_LEARNING_RATE if step > warm_up else 0.0
            optimizer.zero_grad()
            self._training_loss(fitting, step, warm_up, random).backward()
            optimizer.step()

            check_is_due = step % CHECK_EVERY == 0 and step >= 2 * warm_up
            if not check_is_due and step < steps:
                continue
            score = self._validation_score(checks)
            checks_since_best += 1
            if score > best_score:
                best_score, best_state = score, copy.deepcopy(self.state_dict())
                checks_since_best = 0
            if checks_since_best == PATIENCE:
                break
            if checks_since_best == PATIENCE // 2:
                weights_group["lr"] /= PLATEAU_FACTOR

        if best_state is None:
            raise RelateError("The bound is not finite on the validation rows; look for huge values in X.")
        self.load_state_dict(best_state)

    def _optimizer(self) -> torch.optim.Adam:
        """Its groups are the networks' weights, the gates and the noise."""
        weights = [parameter for part in self.children() for parameter in part.parameters()]
        optimizer = torch.optim.Adam(weights, LEARNING_RATE, fused=True)
        for parameter in (self.gate_logits, self.log_variance):
            optimizer.add_param_group({"params": [parameter], "lr": FAST_LEARNING_RATE})
        return optimizer

    def _training_loss(self, fitting: Tensor, step: int, warm_up: float, random: torch.Generator) -> Tensor:
        """sparsity * the expected number of edges - the mean bound, on a random batch."""
        x = fitting[torch.randint(len(fitting), (BATCH_SIZE,), generator=random)]
        temperature = max(TEMPERATURE_DECAY**step, MIN_TEMPERATURE)
        gates = self._sampled_gates(temperature, random)
        divergence_weight = min(1, step / warm_up)
        bound = self._bound(x, gates, self._noise(BATCH_SIZE, random), divergence_weight).mean()
        return self.sparsity * self._probabilities().sum() - bound

    def _validation_draws(self, validation: Tensor, random: torch.Generator) -> list[tuple[Tensor, Tensor]]:
        """Chunks of rows with their noise. Every check uses the same noise, so that checks compare."""
        repeated = validation.repeat(max(1, VALIDATION_DRAWS // len(validation)), 1)
        return [(rows, self._noise(len(rows), random)) for rows in repeated.split(ROWS_AT_ONCE)]

    @torch.no_grad()
    def _validation_score(self, draws: list[tuple[Tensor, Tensor]]) -> float:
        """The mean bound on the kept edges, less their price."""
        edges = self._kept()
        total = sum(self._bound(rows, edges, noise).sum() for rows, noise in draws)
        count = sum(len(rows) for rows, _ in draws)
        return float(total / count - self.sparsity * edges.sum())

    @torch.no_grad()
    def _start_afresh(self, x: Tensor, random: torch.Generator) -> None:
        """Draw the weights as torch does, but from this fit's own generator, and standardise by ``x``."""
        for layer in self.modules():
            if isinstance(layer, nn.Linear):
                for parameter in layer.parameters():
                    uniform = torch.rand(parameter.shape, generator=random)
                    parameter.copy_((2 * uniform - 1) / layer.in_features**0.5)
        self.fitted.fill_(False)
        self.log_variance.fill_(INITIAL_LOG_VARIANCE)
        self.gate_logits.fill_(FIXED_GATES.get(self.edges, INITIAL_GATE_LOGIT))
        self.center.copy_(x.mean(0))
        if self.likelihood == "gaussian":
            varies = (x != x[0]).any(0)
            self.scale.copy_(x.std(0).where(varies, 1))

    def _probabilities(self) -> Tensor:
        return self.gate_logits.sigmoid().tril(-1)

    def _kept(self) -> Tensor:
        return (self._probabilities() > 0.5).to(self.center)

    def _sampled_gates(self, temperature: float, random: torch.Generator) -> Tensor:
        """A Gumbel-softmax draw of each gate, which nears 0 or 1 as the temperature falls."""
        logistic = torch.rand(self.gate_logits.shape, generator=random).logit(1e-6).to(self.center)
        return torch.sigmoid((self.gate_logits + logistic) / temperature)

    def _noise(self, rows: int, random: torch.Generator) -> Tensor:
        return torch.randn(rows, *self._shape, generator=random).to(self.center)

    def _check_fitted(self) -> None:
        if not self.fitted:
            raise RelateError("This LatentGraphVAE is not fitted; call fit first.")

    def _read_fitted(self, X: Any) -> Tensor:
        self._check_fitted()
        if isinstance(X, pd.DataFrame) and self._columns is not None and not X.columns.equals(self._columns):
            if absent := [name for name in self._columns if name not in X.columns]:
                raise RelateError(f"X lacks the column {absent[0]!r}, which the model was fitted with.")
            X = X[self._columns]
        return self._read(X)

    def _read(self, X: Any) -> Tensor:
        try:
            x = (X if isinstance(X, Tensor) else torch.tensor(np.array(X, dtype=float))).to(self.center)
        except (TypeError, ValueError) as error:
            raise RelateError(
                f"X must hold numbers alone; one-hot any categories first ({error})."
            ) from error
        if x.ndim < 2 or not len(x) or x[0].numel() != len(self.center):
            raise RelateError(f"X must be rows of {len(self.center)} numbers, but has shape {list(x.shape)}.")
        if not x.isfinite().all():
            raise RelateError("X has missing or infinite values; fill them in, or drop their rows.")
        if self.likelihood == "bernoulli" and ((x < 0) | (x > 1)).any():
            raise RelateError(
                "likelihood='bernoulli' needs values from 0 to 1; rescale X, or use 'gaussian'."
            )
        return x.flatten(1)


def _perceptron(inputs: int, hidden: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        nn.Linear(inputs, hidden), nn.ELU(), nn.Linear(hidden, hidden), nn.ELU(), nn.Linear(hidden, outputs)
    )


def _generator(seed: int | None) -> torch.Generator:
    if not isinstance(seed, numbers.Integral | None):
        raise RelateError(f"random_state must be None or a whole number, not {seed!r}.")
    return torch.Generator().manual_seed(secrets.randbits(31) if seed is None else int(seed))


def _check_counts(**counts: Any) -> None:
    for name, count in counts.items():
        Structure.check_number(name, count, whole=True, least=1)
