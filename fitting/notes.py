"""What a user should know about a run, in sentences."""

from ..core.support.updates import is_plain
from .descent.run import Run
from .descent.stopping import step_cap
from .problem import Problem


def run_notes(problem: Problem, run: Run) -> list[str]:
    ending = _ending(problem, run)
    return [ending] if ending else []


def _ending(problem: Problem, run: Run) -> str | None:
    first, last, options = run.records[0], run.records[-1], problem.options
    lr, top = options.lr or last.lr, problem.top_curvature if is_plain(last.optimizer) else None
    too_fast = top is not None and lr * top > 2
    limit = (
        f"the largest stable learning rate for this data is {2 / top:.4g} (2/λmax)" if top else ""
    )
    match run.outcome:
        case "diverged":
            why = (
                f"{limit}, and it was {lr:g}"
                if too_fast
                else f"the learning rate {lr:g} is too high"
            )
            return f"Diverged at step {last.step:,}: {why}. {_to_calm(problem)}"
        case "separable":
            return (
                "The classes are separable, wholly or in part, so there is no finite optimum and "
                "the coefficients would grow for ever. The classifier works; set l2 (say 1) for "
                "coefficients that mean something."
            )
        case "level":
            return (
                "A network's weights rarely converge, so it stops once the loss has levelled off."
            )
        case "saddle":
            return (
                "θ has stopped on a saddle point or a maximum, as it can from a symmetric start "
                "such as all zeros. Start elsewhere, such as with --theta0 random."
            )
        case "plateau":
            return (
                "The loss is flat around θ, to within rounding, so its derivatives cannot show "
                "whether this is a minimum. It may have none. Start where the loss still changes."
            )
        case "interrupted":
            return f"Interrupted. This is the result after {last.step:,} steps."
        case "capped" | "stuck":
            where = f"in {last.step:,} steps" + ", the cap" * (last.step == step_cap(problem))
            if run.outcome == "stuck":
                where = "and steps are now too small to change it"
            return f"θ has not converged {where}. {advice_to_converge(problem, run)}"
    if too_fast and problem.quadratic:
        return f"A longer run would diverge: {limit}."
    if last.loss > first.loss + 1e-6 * (1 + abs(first.loss)):
        return f"The loss ended higher than it began. {_to_calm(problem)}"
    return None


def _to_calm(problem: Problem) -> str:
    if problem.has_scaling and problem.options.scale != "auto":
        return (
            "Scale the features (--scale auto), and leave out --lr. "
            "A lower --lr alone may be far too slow to reach the optimum."
        )
    return "Leave out --lr, and a stable one is chosen for you; or lower it."


def advice_to_converge(problem: Problem, run: Run) -> str:
    options = problem.options
    if problem.is_custom and run.records[-1].loss >= run.records[0].loss:
        return "The loss never fell. Is the hand gradient right? `trigrad check` will tell."
    if problem.has_scaling and options.scale != "auto":
        rate = ", and leave out --lr" * (options.lr is not None)
        return f"Use --scale auto, which speeds up the descent{rate}."
    if options.steps is not None:
        return "Leave out --steps, and it runs until θ has converged."
    if options.lr is not None:
        return "Leave out --lr, and a good learning rate is chosen for you."
    if options.theta0 is not None:
        return "Try the usual start, without --theta0."
    if options.dtype.itemsize < 8:
        return "Use --dtype float64."
    if problem.is_custom:
        return (
            "The loss may have no finite optimum, or one on a kink, as with an L1 penalty: "
            "descent gets near that but never rests."
            + " In a narrow valley, try --optimizer momentum."
            * (options.optimizer is None)
        )
    if run.outcome == "stuck":
        return "The data is too ill-conditioned for descent to do better; --scale zscore may help."
    return "Set --steps to run for longer."
