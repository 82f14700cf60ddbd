"""Times the search for a culprit among 64 commits against `git bisect run`."""

import argparse
import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))

import faults
from projects import Project, build, repository
from releases import commit, run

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
    for ref in run(
        repo, "git", "for-each-ref", "--format=%(refname)", "refs/heads/deputy"
    ).split():
        run(repo, "git", "update-ref", "-d", ref)
    run(repo, "git", "checkout", "--quiet", "-B", "feature")
    source = repo / PROJECT.source
    commits = []
    for number in range(1, COMMITS + 1):
        source.write_text(f"{source.read_text()}# Note {number}.\n")
        if number == CULPRIT:
            faults.apply(fault, source)
        commits.append(commit(repo, f"Add note {number}"))
    return commits[CULPRIT - 1]


@contextmanager
def timed(name: str) -> Iterator[None]:
    """Prints the wall time, and the processor time, which other load on the machine spares."""
    before = os.times()
    yield
    after = os.times()
    processor = sum(after[2:4]) - sum(before[2:4])
    wall = after.elapsed - before.elapsed
    print(f"| {name} | {wall:.1f} s | {processor:.1f} s |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("deputy", type=Path)
    parser.add_argument("work", type=Path)
    options = parser.parse_args()
    work = options.work.resolve()
    repo = repository(PROJECT, work)
    culprit = seed(repo)
    command = PROJECT.command.split()

    print("| Step | Wall time | Processor time |\n|---|--:|--:|")
    log = work / "speed.log"
    with timed("The suite, once"):
        log.write_text(build(PROJECT, repo).stdout)

    triage = [str(options.deputy.resolve()), "triage", "--json", "--log", str(log)]
    triage += ["--last-green", "main", "--scope", "networkx/"]
    for name, flags in (("the culprit", ["--no-fix"]), ("a proven back-out", [])):
        with timed(f"`deputy triage`, to {name}"):
            verdict = json.loads(run(repo, *triage, *flags, "--", *command))
        assert verdict["culprit"]["commit"] == culprit
        assert flags or verdict["fix"], verdict

    run(repo, "git", "bisect", "start", "feature", "main")
    with timed("`git bisect run`"):
        output = run(repo, "git", "bisect", "run", *command)
    run(repo, "git", "bisect", "reset")
    assert f"{culprit} is the first bad commit" in output


if __name__ == "__main__":
    main()
