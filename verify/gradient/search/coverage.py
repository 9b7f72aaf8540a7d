"""Say what was checked and what was not."""

from dataclasses import dataclass, field, replace

from ....core.support.wording import joined
from ..result import GradientCheck
from .point import PointCheck


@dataclass
class Coverage:
    checked: list[str] = field(default_factory=lambda: ["at x"])
    unchecked: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def note(self, sentence: str) -> None:
        self.notes.append(sentence)

    def describe(self, result: GradientCheck, here: PointCheck, *, screened: bool) -> GradientCheck:
        """Return the result with its message completed, and with its notes."""
        operation, message, notes = here.operation, result.message, list(self.notes)
        if result.digits:
            how = "Along random directions, the gradient" if screened else "Every entry"
            digits = f"{result.digits} digit{'s' * (result.digits > 1)}"
            message = f"{how} agrees with f to {digits}.{message}"
        if operation.overwritten:
            overwrites = f"f overwrites {' and '.join(operation.overwritten)} in place"
            if result.verdict == "wrong":
                message += f" Also, {overwrites}, so later code that reads it gets the new values."
            else:
                notes.append(f"{overwrites}. Here it was given copies, but other callers may not.")
        if operation.may_be_pair:
            notes.append(
                "f's two outputs were both differentiated. If they are (value, gradient), that "
                "gradient was not checked: pass grad=True."
            )
        if screened:
            notes.insert(0, f"Screened: all {len(here.x):,} entries were moved at once.")
        if operation.pulls_back and (outputs := operation.outputs.layout.size) > 1:
            notes.append(f"The {outputs:,} outputs were given a random upstream gradient.")
        if fixed := int((~here.movable).sum()):
            notes.append(f"Entries fixed by their bounds, and so not checked: {fixed:,}.")
        if masked := len(operation.arguments.masked):
            notes.append(f"Entries that are not finite, and so not checked: {masked:,}.")
        if constants := operation.arguments.constants:
            notes.append(f"Held constant, and so not checked: {joined(constants)}.")
        if left_out := operation.outputs.left_out:
            notes.append(f"Outputs with no gradient, and so not checked: {joined(left_out)}.")
        if result:
            notes.append(f"Checked {joined(self.checked)}.")
            higher = ["second order", "third order"][operation.request.order - 1]
            can_ask = operation.kind == "autodiff" and operation.request.order == 1
            unchecked = [higher + " (pass order=2)" * can_ask, "other dtypes and devices"]
            notes.append(f"Not checked: {'; '.join(unchecked + self.unchecked)}.")
        return replace(result, message=message, screened=screened, notes=tuple(notes))
