"""Times the search for a culprit among 64 commits against `git bisect run`."""

import argparse
import json
import time
from pathlib import Path

import faults
from projects import Project, build, commit, repository, run

PROJECT = Project(
    name="networkx",
    version="3.4.2",
    language="python",
    command="python -m pytest -q networkx/algorithms",
    source="networkx/algorithms/dag.py",
    seeded_test="",
)
COMMITS = 64
CULPRIT = 23


def seed(repo: Path) -> str:
    """Builds the history and returns the culprit. Every commit changes the source."""
    run(repo, "git", "checkout", "--quiet", "--force", "-B", "main", "release")
    [fault] = faults.find(PROJECT, repo, 1)
    run(repo, "git", "checkout", "--quiet", "-B", "feature")
    source = repo / PROJECT.source
    commits = []
    for number in range(1, COMMITS + 1):
        source.write_text(f"{source.read_text()}# Note {number}.\n")
        if number == CULPRIT:
            faults.apply(fault, source)
        commits.append(commit(repo, f"Add note {number}"))
    return commits[CULPRIT - 1]


def timed(repo: Path, *argv: str) -> tuple[str, float]:
    started = time.monotonic()
    return run(repo, *argv), time.monotonic() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("deputy", type=Path)
    parser.add_argument("work", type=Path)
    options = parser.parse_args()
    work = options.work.resolve()
    repo = repository(PROJECT, work)
    culprit = seed(repo)
    command = PROJECT.command.split()

    started = time.monotonic()
    log = work / "speed.log"
    log.write_text(build(PROJECT, repo).stdout)
    print(f"the suite: {time.monotonic() - started:.1f} s", flush=True)

    triage = [str(options.deputy.resolve()), "triage", "--json", "--log", str(log)]
    triage += ["--last-green", "main", "--scope", "networkx/"]
    for name, flags in (
        ("to the culprit", ["--no-fix"]),
        ("with a proven back-out", []),
    ):
        output, seconds = timed(repo, *triage, *flags, "--", *command)
        verdict = json.loads(output)
        assert verdict["culprit"]["commit"] == culprit and bool(verdict["fix"]) != bool(
            flags
        )
        print(f"deputy triage, {name}: {seconds:.1f} s", flush=True)

    run(repo, "git", "bisect", "start", "feature", "main")
    output, seconds = timed(repo, "git", "bisect", "run", *command)
    run(repo, "git", "bisect", "reset")
    assert f"{culprit} is the first bad commit" in output
    print(f"git bisect run: {seconds:.1f} s")


if __name__ == "__main__":
    main()
