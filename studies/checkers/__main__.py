"""Print the tables of docs/verify.md: `python -m studies.checkers` (needs the dev extra)."""

from statistics import median

from . import first, forms, second
from .cases import Case
from .peers import PEERS
from .score import OUTCOMES, Score, score_peer, score_trigrad


def main() -> None:
    for title, cases, peers in [
        ("First corpus", first.corpus(), PEERS),
        ("Second corpus", second.corpus(), PEERS),
        ("Other forms of request", forms.corpus(), {}),
    ]:
        scores = {"trigrad": score_trigrad(cases)}
        scores |= {name: score_peer(cases, accepts) for name, accepts in peers.items()}
        print(table(title, cases, scores), end="\n\n", flush=True)


def table(title: str, cases: list[Case], scores: dict[str, Score]) -> str:
    wrong, ours = sum(bool(case.mistake) for case in cases), scores["trigrad"]
    rows = [["Checker", *map(str.capitalize, OUTCOMES)], ["---", *["---:"] * len(OUTCOMES)]]
    rows += [[name, *(str(s.outcomes[o]) for o in OUTCOMES)] for name, s in scores.items()]
    return "\n".join(
        [
            f"{title}: {len(cases) - wrong} right gradients and {wrong} wrong ones.\n",
            *(f"| {' | '.join(row)} |" for row in rows),
            f"\ntrigrad named {ours.named} of the {wrong} mistakes. A right gradient cost a median "
            f"of {median(ours.calls_per_entry):.1f} calls per entry.",
            *ours.failures,
        ]
    )


if __name__ == "__main__":
    main()
