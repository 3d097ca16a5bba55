"""Compiled loops in place of a chain of torch's operations, where they give the same and are faster."""

import os
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

#: A prediction for fewer rows does not repay the loading of the compiled loops.
FEWEST_ROWS = 200


class Kernel(Protocol):
    def plain(self, *inputs: Tensor) -> Tensor:
        """The same result by torch's own operations."""

    def forward(self, inputs: Sequence[np.ndarray]) -> np.ndarray: ...

    def backward(
        self, inputs: Sequence[np.ndarray], result: np.ndarray, of_result: np.ndarray
    ) -> Sequence[np.ndarray]: ...


def suits(module: torch.nn.Module, features: Tensor) -> bool:
    """The loops take plain float32 on the CPU, and nothing that records or transforms torch's operations."""
    return (
        not (torch.compiler.is_compiling() or torch.jit.is_tracing())
        and type(features) is Tensor
        and features.is_cpu
        and features.dtype == torch.float32
        and len(features) >= (1 if module.training else FEWEST_ROWS)
        and not torch.is_autocast_enabled("cpu")
        and not torch._C._are_functorch_transforms_active()
        and os.environ.get("NUMBA_DISABLE_JIT", "0") == "0"  # they have no form in plain Python
    )


def array(values: Tensor) -> np.ndarray:
    return values.detach().contiguous().numpy()


class Fused(torch.autograd.Function):
    """``Fused.apply(kernel, *inputs)``"""

    @staticmethod
    def forward(ctx: Any, kernel: Kernel, *inputs: Tensor) -> Tensor:
        ctx.kernel = kernel
        ctx.arrays = [array(values) for values in inputs]
        result = torch.from_numpy(kernel.forward(ctx.arrays))
        ctx.save_for_backward(result, *inputs)
        return result

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        result, *inputs = ctx.saved_tensors
        if not torch.is_grad_enabled():
            of_inputs = ctx.kernel.backward(ctx.arrays, array(result), array(*gradients))
            return None, *map(torch.from_numpy, of_inputs)  # the kernel itself has no gradient

        # A gradient that will itself be differentiated. The views keep one input's path from another's.
        inputs = [values.view_as(values) for values in inputs]
        wanted = [values for values in inputs if values.requires_grad]
        plain = ctx.kernel.plain(*inputs)
        found = iter(torch.autograd.grad(plain, wanted, gradients, create_graph=True, allow_unused=True))
        return None, *(next(found) if values.requires_grad else None for values in inputs)
