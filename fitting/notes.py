"""What a user should know about a run, in sentences."""

from .descent.run import Run
from .descent.stopping import step_cap
from .problem import Problem


def fit_notes(problem: Problem, run: Run) -> list[str]:
    notes = []
    if not problem.is_unique:
        wide = problem.design.columns > problem.design.rows
        cause = (
            "there are more columns than rows"
            if wide
            else "a column is constant or follows from others"
        )
        notes.append(
            f"The coefficients are not unique, because {cause}. "
            "Others would predict the same; l2 or fewer features would single one out."
        )
    ending = _ending(problem, run)
    return [*notes, ending] if ending else notes


def _ending(problem: Problem, run: Run) -> str | None:
    first, last, top = run.records[0], run.records[-1], problem.top_curvature
    lr = problem.options.lr or last.lr
    too_fast = top is not None and lr * top > 2
    limit = f"the largest stable rate for this data is {2 / top:.4g} (2/λmax)" if top else ""
    scale = "" if problem.options.scale == "auto" else ", or scale the features (--scale auto)"
    match run.outcome:
        case "diverged":
            why = (
                f"{limit}, and the rate was {lr:g}" if too_fast else f"the rate {lr:g} is too high"
            )
            return f"Diverged at step {last.step:,}: {why}. Lower --lr or leave it out{scale}."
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
                "θ is pinned on a saddle point, which a start of all zeros can do to a network. "
                "Start with --theta0 random, or give the model a `start`."
            )
        case "interrupted":
            return f"Interrupted. This is the result after {last.step:,} steps."
        case "capped" | "stuck":
            where = f"in {last.step:,} steps" + (
                ", the cap" if last.step == step_cap(problem) else ""
            )
            if run.outcome == "stuck":
                where = "and steps are now too small to change it"
            return f"θ has not converged {where}. {_advice(problem, run)}"
    if too_fast and problem.model.traits.quadratic:
        return f"A longer run would diverge: {limit}."
    if last.loss > first.loss + 1e-6 * (1 + abs(first.loss)):
        return f"The loss ended higher than it began, so the rate is too high. Lower --lr{scale}."
    return None


def _advice(problem: Problem, run: Run) -> str:
    options, kind = problem.options, problem.model.traits.auto
    if kind == "parameters" and run.records[-1].loss >= run.records[0].loss:
        return "The loss never fell. Is the hand gradient right? `trigrad check` will tell."
    if options.scale != "auto":
        return "Use --scale auto, which speeds up the descent."
    if options.lr is not None:
        return "Leave out --lr, and a good rate is picked from the data."
    if options.theta0 is not None:
        return "Try the model's own start, without --theta0."
    if options.dtype.itemsize < 8:
        return "Use --dtype float64."
    if kind == "parameters":
        return (
            "The loss may have no finite optimum, or one on a kink, as with an L1 penalty: "
            "descent gets near that but never rests."
        )
    if run.outcome == "stuck":
        return "The data is too ill-conditioned for descent to do better; --scale zscore may help."
    return "Set --steps to run for longer."
