"""An explanation in the terminal."""

from collections.abc import Callable
from itertools import groupby
from textwrap import indent

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from ...teach.explain import Explanation
from ..fit import show as show_summary
from ..terminal import plain
from .arrays import in_brief
from .steps import Step, steps
from .tables import gradients_table, rows_table


def show(result: Explanation, out: Console, pause: Callable[[], object] | None = None) -> None:
    """Print all four parts, calling `pause` after each step of the two passes."""
    subject = result.subject
    out.print(Text(plain(subject.title), "bold"))
    if rows := rows_table(result):
        show_summary([rows], out)
        out.print()
    for note in subject.notes:
        out.print(Text(plain(note), "dim"))

    _heading("1. By hand", out)
    for text in filter(None, [subject.hand.text, subject.hand.code]):
        out.print("\n" + indent(plain(text), "  "), soft_wrap=True)
    if subject.hand.gradient is None:
        out.print("\n  This model has no `gradient` derived by hand. Write one to compare it here.")

    if pause:
        out.print(Text("\nPress Enter for each next step.", "dim"))
    for phase, group in groupby(steps(result.graph, subject.output), lambda step: step.phase):
        _heading(f"2. The graph that PyTorch recorded: {phase}", out)
        for step in group:
            _show_step(step, out)
            if pause:
                pause()

    _heading("3. The program that JAX traced", out)
    _show_program(result, out)
    _heading("4. The gradient", out)
    show_ending(result, out)


def show_ending(result: Explanation, out: Console) -> None:
    show_summary([gradients_table(result)], out)
    out.print(Text(f"\n{plain(result.verdict)}", "green" if result.agree else "red"))


def _heading(title: str, out: Console) -> None:
    out.print(Text(f"\n{title}", "bold underline"))


def _show_step(step: Step, out: Console) -> None:
    grad_fns = step.nodes[0].grad_fns if step.phase == "forward" else ()
    recorded = f"   records {', '.join(grad_fns)}" * bool(grad_fns)
    out.print(Text.assemble("\n  ", (plain(step.title), "bold"), (recorded, "dim")))
    table = _columns()
    for label, formula, value in step.recap * (step.phase == "backward") + step.facts:
        table.add_row(Text(f"{label:8}", "dim"), Text(plain(formula)), Text(value, "cyan"))
    out.print(Padding(table, (0, 0, 0, 4), expand=False))
    if step.remark:
        out.print(Padding(Text(plain(step.remark), "yellow"), (0, 0, 0, 4), expand=False))


def _show_program(result: Explanation, out: Console) -> None:
    table, program = _columns(), result.program
    for is_backward, lines in groupby(program.lines, lambda line: line.backward):
        table.add_row("", Text("\nbackward" if is_backward else "\nforward", "dim"))
        for line in lines:
            code = Text(plain(f"{line.primitive}({line.arguments})"))
            code.append("  ← adds two shares" * line.accumulates, "yellow")
            table.add_row(f"{line.name} =", code, Text(in_brief(line.value, 34), "cyan"))
    out.print(Padding(table, (0, 0, 0, 2), expand=False))
    value, *gradient = program.results
    out.print(
        plain(f"\n  {result.subject.output} is {value}; the gradient is {', '.join(gradient)}.")
    )


def _columns() -> Table:
    table = Table.grid(padding=(0, 2, 0, 0))
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold", max_width=44)
    table.add_column(overflow="fold")
    return table
