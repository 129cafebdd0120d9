"""A forward pass records, and leaves its pullback in PyTorch's graph, which the backward pass replays."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from adjit._callable import Function
from adjit._transforms import vjp


def _plain(value: Any) -> Any:
    """A GPU's tensor goes to a map as it is."""
    if not isinstance(value, torch.Tensor):
        return value
    return value.detach().contiguous() if value.is_cuda else value.detach().resolve_neg().numpy()


def _tensors(value: Any, device: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(_tensors(part, device) for part in value)
    return None if value is None else torch.from_numpy(np.asarray(value)).to(device)


def _flat(value: Any) -> list[Any]:
    return [leaf for part in value for leaf in _flat(part)] if isinstance(value, tuple) else [value]


def _like(structure: Any, leaves: Any) -> Any:
    return tuple(_like(part, leaves) for part in structure) if isinstance(structure, tuple) else next(leaves)


def _blank(structure: Any) -> Any:
    return _like(structure, iter(lambda: None, ...))


class _Call(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, function: Function, structure: list[Any], *arguments: Any) -> Any:
        context.devices = [argument.device if torch.is_tensor(argument) else None for argument in arguments]
        context.wanted = [position for position, needed in enumerate(context.needs_input_grad[2:]) if needed]
        context.save_for_backward(*(arguments[position] for position in context.wanted))
        output, context.pullback = vjp(function, *map(_plain, arguments), argnums=context.wanted)
        context.structure = _blank(output)
        structure.append(context.structure)
        return _tensors(tuple(_flat(output)), _device_of(arguments))

    @staticmethod
    def backward(context: Any, *cotangents: Any) -> Any:
        # Only a graph of the backward pass needs the arguments, which may have been overwritten since.
        arguments = context.saved_tensors if torch.is_grad_enabled() else ()
        found = dict(zip(context.wanted, _Replay.apply(context, *cotangents, *arguments), strict=True))
        return None, None, *map(found.get, range(len(context.devices)))


class _Replay(torch.autograd.Function):
    """Takes the arguments too, or PyTorch would hold a second derivative with respect to them to be zero."""

    @staticmethod
    def forward(context: Any, call: Any, *cotangents_and_arguments: Any) -> Any:
        cotangents = (None if tensor is None else _plain(tensor.cpu()) for tensor in cotangents_and_arguments)
        found = call.pullback(_like(call.structure, cotangents))
        return tuple(_tensors(part, call.devices[position]) for position, part in zip(call.wanted, found, strict=True))

    @staticmethod
    def backward(context: Any, *cotangents: Any) -> Any:
        raise RuntimeError("to_torch gives no second derivative; use adjit.hvp, or to_torch(adjit.grad(function))")


def _device_of(arguments: Any) -> Any:
    return next((argument.device for argument in arguments if torch.is_tensor(argument) and argument.is_cuda), "cpu")


def wrap(function: Function) -> Callable[..., Any]:
    def call(*arguments: Any, **named: Any) -> Any:
        bound = function._bind(arguments, named)
        if not torch.is_grad_enabled() or not any(torch.is_tensor(a) and a.requires_grad for a in bound):
            return _tensors(function._evaluate([*map(_plain, bound)]), _device_of(bound))
        structure: list[Any] = []  # PyTorch sees only a flat tuple of outputs
        outputs = _Call.apply(function, structure, *bound)
        return _like(structure[0], iter(outputs))

    call.__name__ = function.__name__
    return call
