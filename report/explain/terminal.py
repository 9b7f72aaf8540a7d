"""An explanation in the terminal."""

from collections.abc import Callable
from itertools import groupby
from textwrap import indent

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from ...teach.explain import Explanation
from ..fit import show as show_summary
from ..terminal import TONES, plain
from .arrays import in_full
from .steps import Fact, Step, steps
from .tables import derivative_tables, rows_table
from .wording import wording


def show(result: Explanation, out: Console, pause: Callable[[], object] | None = None) -> None:
    """Print all four parts, calling `pause` after each step of a pass."""
    subject, words = result.subject, wording(result)
    out.print(Text(plain(subject.title), "bold"))
    if rows := rows_table(result):
        show_summary([rows], out)
        out.print()
    for note in subject.notes:
        out.print(Text(plain(note), "dim"))

    _heading("1. By hand", out)
    for text in filter(None, [subject.hand.text, *subject.hand.notes, subject.hand.code]):
        out.print("\n" + indent(plain(text), "  "), soft_wrap=True)
    if result.worked:
        out.print("\n  With the numbers:")
        _show_facts([Fact(f"{w.name} =", w.formula, in_full(w.value)) for w in result.worked], out)
    for text in filter(None, [subject.hand.trouble, words.no_hand]):
        _paragraph(text, out)

    _heading(f"2. {words.graph_title}", out)
    _paragraph(words.graph + " Press Enter for each next step." * bool(pause), out)
    for heading, group in groupby(steps(result), lambda step: step.heading):
        out.print(Text(f"\n{heading}", "bold"))
        for step in group:
            _show_step(step, out)
            if pause:
                pause()

    _heading("3. The program that JAX traced", out)
    _paragraph(words.program, out)
    _show_program(result, out)
    _heading(f"4. {words.ending_title}", out)
    show_ending(result, out)


def show_ending(result: Explanation, out: Console) -> None:
    for table in derivative_tables(result).values():
        show_summary([table], out)
    out.print(f"\n{wording(result).cost}", soft_wrap=not out.is_terminal)
    verdict = Text(plain(result.verdict), TONES[result.conclusion.tone])
    out.print(verdict, soft_wrap=not out.is_terminal)


def _heading(title: str, out: Console) -> None:
    out.print(Text(f"\n{title}", "bold underline"))


def _paragraph(text: str, out: Console) -> None:
    out.print(Padding(Text(plain(text)), (1, 0, 0, 2), expand=False))


def _show_step(step: Step, out: Console) -> None:
    grad_fns = step.node.grad_fns if step.node and not step.marks else ()
    recorded = f"   records {', '.join(grad_fns)}" * bool(grad_fns)
    out.print(Text.assemble("\n  ", (plain(step.title), "bold"), (recorded, "dim")))
    _show_facts(step.recap * bool(step.edges) + step.facts, out)
    if step.remark:
        out.print(Padding(Text(plain(step.remark), "yellow"), (0, 0, 0, 4), expand=False))


def _show_facts(facts: list[Fact], out: Console) -> None:
    """Set each value beside its formula, or below it if it would not fit there."""
    labels = max(8, *(len(fact.label) for fact in facts))
    formulas = max((len(f.formula) for f in facts if len(f.formula) <= 36), default=0)
    for label, formula, value in facts:
        start, lines = Text(plain(f"    {label:{labels}}  "), "dim"), value.splitlines()
        line = Text.assemble(start, plain(f"{formula:{formulas}}  "))
        if len(formula) <= formulas and len(line) + max(map(len, lines)) <= out.width:
            line.append(f"\n{' ' * len(line)}".join(lines), "cyan")
            out.print(line, soft_wrap=True)
        else:
            line.rstrip()
            out.print(line, soft_wrap=True)
            out.print(Padding(Text(value, "cyan"), (0, 0, 0, 8), expand=False))


def _show_program(result: Explanation, out: Console) -> None:
    program = result.program
    facts = [Fact(f"{name} =", "an input", in_full(seed)) for name, seed in program.seeds.items()]
    adds = f"  ← {wording(result).adds}"
    for line in program.lines:
        code = f"{line.primitive}({line.arguments})" + adds * line.accumulates
        facts.append(Fact(f"{line.name} =", code, in_full(line.value)))
    first_back = next((i for i, line in enumerate(program.lines) if line.backward), len(facts))
    split = len(program.seeds) + first_back
    for title, part in (("forward", facts[:split]), ("backward", facts[split:])):
        if part:
            out.print(Text(f"\n  {title}", "dim"))
            _show_facts(part, out)
    _paragraph(f"The pass ends with {', '.join(program.results)}.", out)
