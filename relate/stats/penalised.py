"""The one penalised fit: of numbers, of two classes or of more, with weights and an offset.

It minimises  Σ_rows w · loss(y, X β) + ½ Σ_functions λ β².  A penalty λ is the dispersion over the prior
variance of β, and the functions of one variance component share it.

Newton's method finds β. Each step is solved by conjugate gradients, with each block's own Gram matrix as the
preconditioner, so neither the blocks' cross products nor those of the classes are ever formed. The penalties
follow the updates of Fellner and Schall (Wood and Fasiolo, 2017), which climb the marginal likelihood:

    λ ← dispersion · (the component's effective degrees of freedom) / Σ β²
"""

from collections.abc import Sequence

import numpy as np
from scipy import linalg
from scipy.sparse.linalg import LinearOperator, cg

from relate.stats.designs import Design
from relate.stats.families import Response

#: Penalties start here, and stay in this range. Its low end keeps log-odds finite where classes are
#: separable.
FIRST_PENALTY = 10.0
PENALTY_RANGE = (1e-2, 1e9)
INTERCEPT_PENALTY = 1e-2
#: This share is added to a Gram matrix's diagonal. It covers single precision, where functions are collinear.
JITTER = 1e-5
#: A fit ends when a step gains fewer nats than this for each output. Less is more exact, and takes more
#: steps.
TOLERANCE = 0.5
MOST_STEPS = 20
#: Updates of the penalties before each step. Each one factorises the block's Gram matrix.
UPDATES_PER_STEP = 2
#: A Gram matrix is summed anew when the rows' curvatures have moved by this share. More leaves it rougher.
STALE_CURVATURE = 0.2
#: Conjugate gradients stop at this share of the gradient. Later steps take up the rest.
STEP_PRECISION = 0.05
MOST_CG_ITERATIONS = 50
MOST_HALVINGS = 20


def inverse_root(gram: np.ndarray, penalties: np.ndarray) -> np.ndarray:
    """The lower triangular R with Rᵀ R = (gram + diag(penalties))⁻¹."""
    system = gram + np.diag(penalties + JITTER * gram.diagonal())
    root, failed = linalg.lapack.dpotrf(system, lower=True)
    if failed:
        # Where a few rows repeat, the entries all round the same way. By Gershgorin, this covers even that.
        root = linalg.cholesky(system + np.diag(JITTER * np.abs(gram).sum(axis=1)), lower=True)
    return linalg.lapack.dtrtri(root, lower=True, overwrite_c=True)[0]


class Block:
    """One design of a fit, with its coefficients and its penalties."""

    def __init__(self, design: Design, outputs: int, penalty: float = FIRST_PENALTY) -> None:
        self.design = design
        self.coefficients = np.zeros((len(design.components), outputs))
        self.penalties = np.where(design.components < 0, INTERCEPT_PENALTY, penalty)
        #: The rows' curvatures when ``gram`` was summed.
        self.curvatures = np.zeros(0)
        self.gram = np.zeros((0, 0))
        self.root = np.zeros((0, 0))

    @property
    def freedoms(self) -> np.ndarray:
        """Each function's effective degrees of freedom in one output: 1 - λ [(G + Λ)⁻¹]_kk."""
        inverse_diagonal = np.einsum("ij,ij->j", self.root, self.root)
        return (1 - (self.penalties + JITTER * self.gram.diagonal()) * inverse_diagonal).clip(min=0)

    def penalise(self, penalties: np.ndarray | float) -> None:
        """Set the penalties of all but the intercept."""
        self.penalties = np.where(self.design.components < 0, INTERCEPT_PENALTY, penalties)
        if self.gram.size:
            self.root = inverse_root(self.gram, self.penalties)

    def is_stale(self, curvatures: np.ndarray) -> bool:
        return bool(np.abs(curvatures - self.curvatures).sum() > STALE_CURVATURE * curvatures.sum())

    def sum_gram(self, curvatures: np.ndarray) -> None:
        self.curvatures = curvatures
        self.gram = self.design.gram(curvatures)
        self.root = inverse_root(self.gram, self.penalties)

    def update_penalties(self, residuals: np.ndarray, dispersion: float, free_outputs: int) -> None:
        """Fellner-Schall updates, on the quadratic model of the loss with the other blocks held."""
        components = self.design.components + 1  # the intercept's is 0, and its update is not used
        moments = self.design.transposed_times(residuals) + self.gram @ self.coefficients
        for _ in range(UPDATES_PER_STEP):
            solution = self.root.T @ (self.root @ moments)
            freedoms = free_outputs * np.bincount(components, self.freedoms)
            squares = np.bincount(components, np.square(solution).sum(axis=1))
            penalties = np.full(len(squares), PENALTY_RANGE[1])
            np.divide(dispersion * freedoms, squares, out=penalties, where=(squares > 0) & (freedoms > 0))
            self.penalise(penalties.clip(*PENALTY_RANGE)[components])


class PenalisedFit:
    """A generalised linear model. Its linear predictor is a constant start, an offset and its blocks."""

    def __init__(self, response: Response) -> None:
        self.response, self.family = response, response.family
        self.blocks: list[Block] = []
        #: ``[outputs]``: the link of the mean target. An intercept is penalised towards it, and not towards
        #: 0.
        self.start = self.family.link(response.average) - np.mean(response.offset)
        self.linear = np.tile(self.start, (len(response), 1)) + response.offset
        self.mean = self.family.mean(self.linear)
        self._free_outputs = self.family.free_outputs(response.outputs)

    def add(
        self, design: Design, penalty: float = FIRST_PENALTY, coefficients: np.ndarray | None = None
    ) -> Block:
        """A further block. Until the next `solve` it has these coefficients, or zeros."""
        block = Block(design, self.response.outputs, penalty)
        if coefficients is not None:
            block.coefficients = coefficients
            self.linear = self.linear + design.times(coefficients)
            self.mean = self.family.mean(self.linear)
        block.sum_gram(self.curvatures)
        self.blocks.append(block)
        return block

    @property
    def residuals(self) -> np.ndarray:
        """``[rows, outputs]``, weighted. Their products with a function are its score."""
        return self.response.weights[:, None] * (self.response.values - self.mean)

    @property
    def variances(self) -> np.ndarray:
        """``[rows, outputs]``: the weighted second derivative of the loss in each output."""
        return self.response.weights[:, None] * self.family.variances(self.mean)

    @property
    def curvatures(self) -> np.ndarray:
        """``[rows]``: that derivative in a typical direction. With one output it is exact."""
        return self.variances.sum(axis=1) / self._free_outputs

    @property
    def spare_share(self) -> float:
        """1 - (effective degrees of freedom) / rows. Residuals have this share of the noise's variance."""
        used = sum(float(block.freedoms.sum()) for block in self.blocks)
        rows = float(self.response.weights.sum())
        return max(rows - used, 1) / max(rows, 1)

    @property
    def dispersion(self) -> float:
        """The factor of the family's variance that the residuals show, or 1 if it has none."""
        if not self.family.has_dispersion:
            return 1.0
        squares = float((self.residuals * (self.response.values - self.mean)).sum())
        return max(squares / float(self.variances.sum()) / self.spare_share, np.finfo(float).tiny ** 0.5)

    def solve(
        self,
        move: Sequence[Block] | None = None,
        tune: Sequence[Block] | None = None,
        steps: int = MOST_STEPS,
        tolerance: float = TOLERANCE,
    ) -> None:
        """Go on with the coefficients of ``move``, and the penalties of ``tune``. By default, with all."""
        blocks = self.blocks if move is None else move
        tuned = blocks if tune is None else tune
        # Far from the optimum the quadratic model is wrong, and penalties that followed it would run off. So
        # they move only after a step that has left the curvatures much as they were.
        settled = False
        for _ in range(steps):
            residuals, dispersion = self.residuals, self.dispersion
            for block in tuned if settled else ():
                block.update_penalties(residuals, dispersion, self._free_outputs)
            enough = tolerance * self._free_outputs * dispersion
            gain = self._descend(blocks, self._newton_direction(blocks, residuals, enough))
            if gain < enough and (settled or not tuned):
                break
            curvatures = self.curvatures
            stale = [block for block in blocks if block.is_stale(curvatures)]
            for block in stale:
                block.sum_gram(curvatures)
            settled = not stale

    def _newton_direction(
        self, blocks: Sequence[Block], residuals: np.ndarray, enough: float
    ) -> list[np.ndarray]:
        """Solve (Xᵀ H X + Λ) δ = Xᵀ r - Λ β for δ = Rᵀ u. In u the system is close to the identity."""
        outputs = self.response.outputs
        borders = np.cumsum([len(block.penalties) for block in blocks])[:-1]

        def as_changes(whitened: np.ndarray) -> list[np.ndarray]:
            parts = np.split(whitened.reshape(-1, outputs), borders)
            return [block.root.T @ part for block, part in zip(blocks, parts, strict=True)]

        def whiten(by_row: np.ndarray, coefficients: Sequence[np.ndarray]) -> np.ndarray:
            """R (Xᵀ by_row + Λ coefficients)."""
            parts = [
                block.root @ (block.design.transposed_times(by_row) + block.penalties[:, None] * own)
                for block, own in zip(blocks, coefficients, strict=True)
            ]
            return np.vstack(parts).ravel()

        def hessian_times(whitened: np.ndarray) -> np.ndarray:
            changes = as_changes(whitened)
            moved = self.family.hessian_times(self.mean, self._times(blocks, changes))
            return whiten(self.response.weights[:, None] * moved, changes)

        gradient = whiten(residuals, [-block.coefficients for block in blocks])
        hessian = LinearOperator((len(gradient), len(gradient)), matvec=hessian_times, dtype=float)
        solution, _ = cg(hessian, gradient, rtol=STEP_PRECISION, atol=enough**0.5, maxiter=MOST_CG_ITERATIONS)
        return as_changes(solution)

    def _descend(self, blocks: Sequence[Block], changes: Sequence[np.ndarray]) -> float:
        """Take the step, halved until the objective falls, and return by how much it did."""

        def objective(linear: np.ndarray, coefficients: Sequence[np.ndarray]) -> float:
            total = float(self.response.weights @ self.family.losses(self.response.values, linear))
            for block, own in zip(blocks, coefficients, strict=True):
                total += float(block.penalties @ np.square(own).sum(axis=1)) / 2
            return total

        moved = self._times(blocks, changes)
        before = objective(self.linear, [block.coefficients for block in blocks])
        for length in 0.5 ** np.arange(MOST_HALVINGS):
            linear = self.linear + length * moved
            coefficients = [b.coefficients + length * own for b, own in zip(blocks, changes, strict=True)]
            after = objective(linear, coefficients)
            if after <= before:
                self.linear, self.mean = linear, self.family.mean(linear)
                for block, own in zip(blocks, coefficients, strict=True):
                    block.coefficients = own
                return before - after
        return 0.0

    def _times(self, blocks: Sequence[Block], coefficients: Sequence[np.ndarray]) -> np.ndarray:
        total = np.zeros(self.linear.shape)
        for block, own in zip(blocks, coefficients, strict=True):
            total += block.design.times(own)
        return total
