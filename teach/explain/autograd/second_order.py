"""The gradient's own graph: each step of the backward pass becomes a node like any other."""

from dataclasses import replace

import torch
from torch import Tensor

from .. import notation
from .naming import Names
from .recorder import Call, Tape, Value
from .sweeps import pull_back


def add_gradient(tape: Tape, names: Names, symbols: dict[Value, str]) -> None:
    """Extend a tape with its own backward pass, and make the gradient its outputs."""
    (output,), originals = tape.outputs, [*tape.values]
    gradients = {output: Value(torch.ones_like(output.snapshot), False)}
    for value in reversed(originals):
        if value.inputs and gradients[value].tracked and gradients[value] not in tape.names:
            names.give(gradients[value], symbols.get(value, f"g_{names[value]}"))
        for position, operand in value.inputs.items():
            share = _share(value, position, gradients[value])
            if share is not gradients[value]:
                step = f"{names[value]} = {notation.formula(value.call, names.words(value.call))}"
                share.remark = f"The step back through {step}, to {names[operand]}."
                tape.values += [share] * share.tracked
            if operand in gradients:
                share = _sum(gradients[operand], share)
                tape.values += [share] * share.tracked
            gradients[operand] = share

    tape.outputs = []
    for variable in tape.variables:
        gradient = gradients.get(variable) or Value(torch.zeros_like(variable.snapshot), False)
        tape.add_output(gradient, f"g_{names[variable]}")
    for value in tape.values:
        if value not in tape.names:
            names.give(value, "s")


def _share(value: Value, position: int, gradient: Value) -> Value:
    call = value.call

    def share(*arguments: Tensor) -> Tensor:
        return pull_back(call, position, arguments[-1], {at: arguments[at] for at in call.operands})

    is_summed = call.operands[position].snapshot.shape != value.snapshot.shape
    written = notation.share(call, position, is_summed)
    if written.formula == f"{{{len(call.arguments)}}}":  # a sum passes its gradient on as it is
        return gradient

    # The share of x·y for x reads y alone. Ask autograd which arguments this one reads.
    whole = Call(share, [*call.arguments, gradient], notation=written)
    probes = {
        at: v.snapshot.clone().requires_grad_() for at, v in whole.operands.items() if v.tracked
    }
    result = whole.repeat(probes)
    read = [None] * len(probes)
    if result.requires_grad:
        read = torch.autograd.grad(result.sum(), [*probes.values()], allow_unused=True)
    unread = frozenset(at for at, found in zip(probes, read, strict=True) if found is None)
    return Value(result.detach(), len(unread) < len(probes), replace(whole, unread=unread))


def _sum(a: Value, b: Value) -> Value:
    written = notation.Notation("{0} + {1}", {0: "1", 1: "1"})
    call = Call(torch.add, [a, b], notation=written)
    return Value(call.repeat({}), a.tracked or b.tracked, call, remark="Two shares are added.")
