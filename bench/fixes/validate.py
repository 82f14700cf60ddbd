"""Checks that a task can tell a fix from no fix."""

import hashlib
from pathlib import Path

from judge import add_hidden, unseen_tests
from releases import run
from tasks import Package, Task
from workspace import Outcome, Workspace


def expect(outcome: Outcome, green: bool, otherwise: str) -> None:
    if outcome.timed_out:
        raise ValueError(f"the tests hang:\n{outcome.output[-1500:]}")
    if outcome.green != green:
        raise ValueError(f"{otherwise}:\n{outcome.output[-1500:]}")


def hidden_alone(package: Package, repo: Path) -> list[str]:
    """The command, with the hidden file in place of the tests that it names."""
    if package.language == "rust":
        return ["cargo", "test", "--test", Path(package.hidden_file).stem]
    program, *words = package.argv
    options = [
        word
        for word in words
        if word.startswith(("-", "node_modules/"))
        or not ("*" in word or (repo / word).exists())
    ]
    return [program, *options, package.hidden_file]


def check_defect(work: Workspace, task: Task) -> None:
    package = task.package
    with work.repository(task) as repo:
        expect(work.suite(package, repo), False, "the suite misses the defect")
        add_hidden(task, repo, task.hidden)
        alone = hidden_alone(package, repo)
        outcome = work.confined(package, repo, alone)
        expect(outcome, False, "the hidden tests miss the defect")
    with work.copy(package) as repo:
        outcome = unseen_tests(work, task, repo, [task.path])
        expect(outcome, True, "the hidden tests fail on the release")
        outcome = work.confined(package, repo, alone)
        expect(outcome, True, "the hidden tests cannot run alone")
        add_hidden(task, repo, "(")
        expect(work.suite(package, repo), False, "the command skips the hidden file")


def check_ticket(work: Workspace, task: Task, deputy: Path) -> None:
    with work.repository(task) as repo:
        ticket = repo.with_name("ticket.md")
        ticket.write_text(task.text)
        run(repo, str(deputy), "check", str(ticket))
        add_hidden(task, repo, task.hidden)
        outcome = work.suite(task.package, repo)
        expect(outcome, False, "the hidden tests pass on the release")
        task.edit(repo)
        outcome = unseen_tests(work, task, repo, [task.path])
        expect(outcome, True, "the tests fail with the solution")


def validate(work: Workspace, tasks: list[Task], deputy: Path) -> bool:
    """Reports on each task. One that was valid is checked again only once it has changed."""
    valid = True
    unusable = set()
    (work.root / "valid").mkdir(exist_ok=True)
    for task in tasks:
        if task.package.name in unusable:
            continue
        stamp = work.root / "valid" / hashlib.sha256(repr(task).encode()).hexdigest()
        try:
            unusable.add(task.package.name)
            work.release(task.package)
            unusable.remove(task.package.name)
            if not stamp.exists():
                if task.kind == "defect":
                    check_defect(work, task)
                else:
                    check_ticket(work, task, deputy)
                stamp.touch()
            print(f"valid    {task.name}", flush=True)
        except (OSError, RuntimeError, ValueError) as error:
            valid = False
            print(f"INVALID  {task.name}: {error}", flush=True)
    return valid
