"""The sentences that introduce each part, which depend on the mode and the order."""

from typing import NamedTuple

from ...teach.explain import Explanation


class Wording(NamedTuple):
    no_hand: str
    graph_title: str
    graph: str
    program: str
    adds: str  # what add_any does
    ending_title: str
    cost: str


def wording(result: Explanation) -> Wording:
    title, graph = "The graph that PyTorch recorded", _REVERSE
    if result.forward:
        title, graph = "Forward mode, on PyTorch's dual numbers", _FORWARD
    if result.order == 2:
        title = "The gradient's own graph"
        f, x = result.subject.outputs[0], result.graph.variables[0].name
        graph = _SECOND_ORDER.format(f=f, x=x) + graph
    call = "jax.jvp" if result.forward else "jax.vjp"
    if result.order == 2:
        call += " of the gradient"
    elif result.matrix.name == "gradient" and not result.forward:
        call += ", which is what jax.grad runs"
    seeds = "; each other pass runs it from another seed" * (len(result.passes) > 1)
    program = (
        "Under jit, JAX runs the function once on placeholders, and writes a program with the "
        "derivative spelled out. Without jit, it takes the same steps on real numbers. This is the "
        f"program for {call}{seeds}. A line that holds a quantity of the graph has its name, and "
        "JAX's other steps are t₁, t₂ and so on."
    )
    no_hand = "There is no `gradient` derived by hand. Write one to compare it here."
    no_hand *= "hand" not in result.gradients
    adds = "adds two terms" if result.forward else "adds two shares"
    return Wording(no_hand, title, graph, program, adds, f"The {result.matrix.name}", _cost(result))


def _cost(result: Explanation) -> str:
    counts, name = result.pass_counts, result.matrix.name
    outputs = "output" if result.order == 1 else "entry of the gradient"
    ways = {"forward": ("input", "column"), "reverse": (outputs, "row")}
    used, other = ("forward", "reverse") if result.forward else ("reverse", "forward")

    def passes(mode: str) -> str:
        return f"{counts[mode]:,} pass{'es' * (counts[mode] > 1)}, one for each {ways[mode][0]}"

    fills = f", and filled the {name} by {ways[used][1]}s" * (name != "gradient")
    text = f"{used.title()} mode took {passes(used)}{fills}. "
    text += f"{other.title()} mode would take {passes(other)}."
    return text + " Hv takes one pass in either mode." * (result.order == 2)


_REVERSE = (
    "Going forward, each operation gives a value and leaves a record. Going back, each record "
    "multiplies the gradient that arrives by its own local derivative, and adds that share to the "
    "gradient of what it read."
)
_FORWARD = (
    "Each operation gives a value and, at once, a tangent: that of each thing that it reads, "
    "times its local derivative, all added up. Nothing is kept for later, but a pass follows only "
    "one input."
)
_SECOND_ORDER = (
    "A backward pass is only more arithmetic, so it can be recorded too. Here each of its steps is "
    "a node: g_{x} is ∂{f}/∂{x}, and s₁, s₂ and so on are shares. The Hessian is the Jacobian of "
    "that graph. "
)
