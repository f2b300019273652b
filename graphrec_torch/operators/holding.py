"""How a module holds its tensors: parameters are its state, and all others are constants."""

from collections.abc import Callable
from typing import Any, Self

import torch
from torch import Tensor, nn

from graphrec_torch.errors import InputError
from graphrec_torch.operators.origin import Origin


class Holder(nn.Module):
    """Tensors in plain attributes, or in lists there, follow `.to()` as buffers do.

    Unlike buffers, they stay out of `state_dict`, and DistributedDataParallel does not send them
    to every process on every step.
    """

    def __init__(self) -> None:
        super().__init__()
        self.origins: dict[str, Origin] = {}
        self.owners: dict[str, tuple[Holder, str]] = {}
        # For each parameter that weighs edges, a hash of those edges.
        self.fingerprints: dict[str, bytes] = {}

    def hold(self, name: str, tensor: Tensor) -> None:
        """Keep a caller's tensor, which may be a parameter or have been computed from some."""
        setattr(self, name, tensor)
        # What is built inside compiled code is built anew on each call.
        if not torch.compiler.is_compiling() and tensor.grad_fn is not None:
            self.origins[name] = Origin(tensor)

    def read(self, name: str) -> Any:
        """A tensor as it is now, after any training, loading or parametrization."""
        if name in self.origins:
            self.origins[name].check()
        owner, name = self.owners.get(name, (self, name))
        return getattr(owner, name)

    def hand_over(self, name: str, owner: "Holder", new_name: str) -> None:
        """Make a parameter another module's, where `read` finds it from now on."""
        owner.register_parameter(new_name, getattr(self, name))
        delattr(self, name)
        self.owners[name] = owner, new_name
        if name in self.fingerprints:
            owner.fingerprints[new_name] = self.fingerprints.pop(name)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        def moved(constant: Tensor) -> Tensor:
            # Not `fn(constant)`: `to_empty` would erase it, and `type` make floats of indices.
            like = fn(constant.new_empty(0))
            return constant.to(
                like.device, (like if constant.is_floating_point() else constant).dtype
            )

        for name, value in list(vars(self).items()):
            if isinstance(value, Tensor):
                setattr(self, name, moved(value))
            elif isinstance(value, list) and all(isinstance(part, Tensor) for part in value):
                setattr(self, name, [moved(part) for part in value])
        return super()._apply(fn, recurse)

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        # A tensor, since the dictionary's metadata is lost in safetensors and in most copies.
        for name, fingerprint in self.fingerprints.items():
            saved = torch.tensor(list(fingerprint), dtype=torch.uint8, device="cpu")
            destination[f"{prefix}{name}_fingerprint"] = saved

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *rest: Any) -> None:
        for name, fingerprint in self.fingerprints.items():
            key, parametrized = prefix + name, f"{prefix}parametrizations.{name}."
            saved = state.pop(f"{key}_fingerprint", None)
            if key not in state and not any(other.startswith(parametrized) for other in state):
                continue
            if saved is None:
                raise InputError(
                    f"The edge weights {key} come without {key}_fingerprint, which names their "
                    "graph. If it is this one, load `module.state_dict() | checkpoint`."
                )
            if saved.tolist() != list(fingerprint):
                raise InputError(
                    f"The edge weights {key} belong to another graph. Build the operator on that "
                    "graph, or leave them out and load the rest with strict=False."
                )
        super()._load_from_state_dict(state, prefix, *rest)
