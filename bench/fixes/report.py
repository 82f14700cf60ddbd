"""A run's result, and the Markdown tables that sum results up."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Result:
    task: str
    tool: str
    part: str
    kind: str
    language: str
    model: str
    budget: int
    ending: str
    claimed: bool
    rerun: bool
    hidden: bool
    fixed: bool
    input_tokens: int
    output_tokens: int
    calls: int
    refusals: int
    seconds: float

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @property
    def summary(self) -> str:
        if self.fixed:
            return f"**fixed**, {self.tokens:,}"
        if self.claimed:
            return f"fails {'hidden' if self.rerun else 'rerun'}, {self.tokens:,}"
        return f"no, {self.tokens:,}" if self.calls else "model not reached"


Measure = Callable[[list[Result]], object]


def share(kind: str, language: str | None = None) -> Measure:
    def measure(results: list[Result]) -> str:
        runs = [r for r in results if r.kind == kind and language in (None, r.language)]
        return f"{sum(r.fixed for r in runs)} of {len(runs)}"

    return measure


def count(holds: Callable[[Result], bool]) -> Measure:
    return lambda results: sum(map(holds, results))


def tokens_per_fix(results: list[Result]) -> str:
    fixes = sum(r.fixed for r in results)
    return f"{sum(r.tokens for r in results) / fixes:,.0f}" if fixes else "no fix"


def measures(languages: list[str]) -> dict[str, Measure]:
    return {
        "Defects fixed": share("defect"),
        **{f"… in {name.title()}": share("defect", name) for name in languages},
        "Tickets done": share("ticket"),
        "Tokens spent": lambda results: f"{sum(r.tokens for r in results):,}",
        "Tokens per fix": tokens_per_fix,
        "Claimed": count(lambda r: r.claimed),
        "Claimed, but fails the rerun": count(lambda r: r.claimed and not r.rerun),
        "Claimed, but fails the hidden tests": count(
            lambda r: r.claimed and not r.hidden
        ),
        "Model never reached": count(lambda r: not r.calls),
        "Out of time": count(lambda r: r.ending == "out of time"),
        "Largest overshoot, in tokens": lambda results: max(
            [0, *(r.tokens - r.budget for r in results)]
        ),
        "Minutes": lambda results: f"{sum(r.seconds for r in results) / 60:.1f}",
    }


def table(head: list[str], rows: Iterable[list[object]]) -> None:
    print(f"\n| {' | '.join(head)} |\n|---|{'--:|' * (len(head) - 1)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |")


def report(results: list[Result], tools: list[str], per_task: bool) -> None:
    """Results of different models or budgets are never added up."""
    for setting in sorted({(r.part, r.model, r.budget) for r in results}):
        runs = [r for r in results if (r.part, r.model, r.budget) == setting]
        print("\n### {}: {}, {:,} tokens a task".format(*setting))
        columns = {
            tool: own for tool in tools if (own := [r for r in runs if r.tool == tool])
        }
        languages = sorted({r.language for r in runs if r.kind == "defect"})
        table(
            ["", *columns],
            (
                [name, *map(measure, columns.values())]
                for name, measure in measures(languages).items()
            ),
        )
        if per_task:
            cells = {(r.task, r.tool): r.summary for r in runs}
            table(
                ["Task, with tokens", *columns],
                (
                    [f"{task} ({kind})", *(cells.get((task, t), "") for t in columns)]
                    for kind, task in sorted({(r.kind, r.task) for r in runs})
                ),
            )
