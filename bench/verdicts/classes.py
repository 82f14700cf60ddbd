"""Scores verdicts and culprits on seeded red builds, beside a baseline. No model is used.

Results are kept in WORK/results, so an interrupted run goes on where it stopped.
"""

import argparse
import json
import re
import sys
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

sys.path.append(str(Path(__file__).parents[1]))

from cases import KINDS, Case
from projects import PROJECTS, build, repository
from releases import run

Result = dict[str, Any]

OUTSIDE = re.compile(
    r"no space left|out of memory|killed|could not resolve|connection refused|not found"
    r"|no such file or directory|timed out|unauthorized|permission denied",
    re.IGNORECASE,
)


def baseline(case: Case) -> str:
    """Keywords, then one rerun."""
    if OUTSIDE.search(case.log):
        return "env"
    return "code" if build(case.project, case.repo).returncode else "flake"


def measure(case: Case, deputy: Path) -> Result:
    log = case.repo.with_name(f"{case.project.name}.{case.kind}.log")
    log.write_text(case.log)
    green = ["--last-green", case.last_green] if case.last_green else []
    argv = [str(deputy), "triage", "--json", "--no-fix", "--log", str(log), *green]
    started = time.monotonic()
    verdict = json.loads(run(case.repo, *argv, "--", *case.project.command.split()))
    return {
        "kind": case.kind,
        "source": case.project.source,
        "truth": asdict(case.truth),
        "head": case.git("rev-parse", "HEAD"),
        "verdict": verdict,
        "seconds": time.monotonic() - started,
        "baseline": baseline(case),
    }


def right_hunk(result: Result) -> bool:
    culprit, truth = result["verdict"]["culprit"], result["truth"]
    if (
        not culprit
        or culprit["commit"] != truth["culprit"]
        or len(culprit["hunks"]) != 1
    ):
        return False
    hunk = culprit["hunks"][0]
    lines = range(hunk["first_line"], hunk["last_line"] + 1)
    return hunk["path"] == result["source"] and truth["line"] in lines


def row(name: str, results: list[Result]) -> str:
    code = [r for r in results if r["truth"]["culprit"]]
    no_retry = [r for r in results if not r["truth"]["retry"]]
    runs = sorted(sum(run["runs"] for run in r["verdict"]["runs"]) for r in results)
    cells = [
        name,
        len(results),
        sum(
            r["verdict"]["classification"] == r["truth"]["classification"]
            for r in results
        ),
        sum(r["baseline"] == r["truth"]["classification"] for r in results),
        sum(r["verdict"]["retry_recommended"] for r in no_retry),
        sum(r["baseline"] == "flake" for r in no_retry),
        sum(map(right_hunk, code)) if code else "",
        sum(r["head"] == r["truth"]["culprit"] for r in code) if code else "",
        runs[len(runs) // 2],
    ]
    return "| " + " | ".join(map(str, cells)) + " |"


def report(results: list[Result]) -> None:
    print(
        "| Kind | Builds | Right class | Baseline | Wrong retries | Baseline "
        "| Right commit and hunk | Baseline (commit) | Median runs |"
    )
    print("|---" * 9 + "|")
    for kind in KINDS:
        if of_kind := [result for result in results if result["kind"] == kind]:
            print(row(kind, of_kind))
    print(row("all", results))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("deputy", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--only", default="", help="a pattern for PROJECT.KIND")
    options = parser.parse_args()
    work = options.work.resolve()
    (work / "results").mkdir(parents=True, exist_ok=True)
    # Diagonally, so that a part of the run covers every kind and every project.
    for turn in range(len(KINDS)):
        for index, project in enumerate(PROJECTS):
            kind = KINDS[(turn + index) % len(KINDS)]
            path = work / "results" / f"{project.name}.{kind}.json"
            if re.search(options.only, path.stem) and not path.exists():
                case = Case(project, repository(project, work), kind)
                path.write_text(json.dumps(measure(case, options.deputy.resolve())))
    report([json.loads(path.read_text()) for path in (work / "results").glob("*.json")])


if __name__ == "__main__":
    main()
