"""The default optimisers: Muon for the inner layers, Adam for the rest."""

from collections import defaultdict

import torch
from torch import Tensor, nn

_NARROWEST_MUON_LAYER = 16
_MOMENTUM, _WEIGHT_DECAY = 0.9, 0.02
_QUINTIC = 3.4445, -4.7750, 2.0315  # steep at 0, so that small singular values rise quickly
_ITERATIONS = 4


def muon_and_adam(modules: list[nn.Module], rate: float) -> list[torch.optim.Optimizer]:
    """Optimisers for modules that are already channels-last and on their device.

    Muon's orthogonalised steps need far fewer examples than Adam's, which counts on a CPU.
    Output layers, those with `head` in their name, stay with Adam.
    """
    inner: list[Tensor] = []
    rest: list[Tensor] = []
    for module in modules:
        for name, weight in module.named_parameters():
            if weight.requires_grad:
                wide = weight.ndim > 1 and min(weight.shape[:2]) >= _NARROWEST_MUON_LAYER
                (inner if wide and "head" not in name else rest).append(weight)
    adam = torch.optim.AdamW(rest, rate * 0.5, betas=(0.9, 0.99), weight_decay=0, fused=True)
    return [_Muon(inner, {"lr": rate}), adam] if inner else [adam]


class _Muon(torch.optim.Optimizer):
    """Jordan et al. 2024. PyTorch's own takes no convolution kernels and works in bfloat16, which
    most CPUs emulate: there it took a third of each training step."""

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        alike = defaultdict(list)
        for weight in group["params"]:
            if weight.grad is not None:
                if not self.state[weight]:
                    self.state[weight]["momentum"] = torch.zeros_like(weight)
                alike[weight.shape].append(weight)
        # Layers of one shape go together, since on a GPU each call costs more than its arithmetic.
        for weights in alike.values():
            gradients = [weight.grad for weight in weights]
            momenta = [self.state[weight]["momentum"] for weight in weights]
            torch._foreach_lerp_(momenta, gradients, 1 - _MOMENTUM)
            torch._foreach_lerp_(gradients, momenta, _MOMENTUM)
            directions = orthogonalised(torch.stack([*map(_as_matrix, gradients)]))
            # This scale gives a step the same RMS size as Adam's.
            stride = group["lr"] * 0.2 * max(directions.shape[1:]) ** 0.5
            torch._foreach_mul_(weights, 1 - group["lr"] * _WEIGHT_DECAY)
            torch._foreach_sub_([*map(_as_matrix, weights)], directions.unbind(), alpha=stride)


def orthogonalised(matrices: Tensor) -> Tensor:
    """Matrices (B, M, N) with their singular values brought near 1, by Newton-Schulz iteration.

    The iteration runs on the small Gram matrix, so the wide one is multiplied only twice.
    """
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalised(matrices.mT).mT
    unit = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
    gram, product = unit @ unit.mT, None
    linear, cubic, quintic = _QUINTIC
    for remaining in reversed(range(_ITERATIONS)):
        factor = torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic)
        factor.diagonal(dim1=1, dim2=2).add_(linear)
        product = factor if product is None else factor @ product
        if remaining:
            gram = factor @ gram @ factor
    assert product is not None
    return product @ unit


def _as_matrix(weight: Tensor) -> Tensor:
    return weight.movedim(1, -1).view(len(weight), -1)
