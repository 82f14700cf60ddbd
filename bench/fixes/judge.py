"""Judges a tool's patch on fresh copies, by the visible tests and by those that no tool saw."""

import re
from pathlib import Path

from releases import run
from tasks import Task
from workspace import Outcome, Workspace

TEST_FILE = re.compile(
    r"(^|/)(tests?|__tests__|spec)(/|\.\w+$)|(^|/)(test_[^/]*|conftest\.py)$"
    r"|[._](tests?|spec)\.\w+$"
)
RUST_TEST = r"^#\[(?:test|cfg\((?:all\()?test\b.*\))\]"
# Releases are formatted, so a top-level item ends on the first unindented line that closes.
RUST_TEST_ITEM = re.compile(
    rf"(?:^#\[.*\n)*{RUST_TEST}(?s:.*?)(?:^\}}|^\S.*;)$", re.MULTILINE
)


def restore_inline_tests(changed: str, released: str) -> str:
    """Switches a Rust file's own tests off, and appends those of the release."""
    disabled = re.sub(RUST_TEST, "#[cfg(any())]", changed, flags=re.MULTILINE)
    return "\n".join([disabled, *RUST_TEST_ITEM.findall(released), ""])


def unseen_tests(
    work: Workspace, task: Task, repo: Path, changed: list[str]
) -> Outcome:
    """Runs the release's tests and the hidden ones on the source in `repo`."""
    package = task.package
    for path in changed:
        file, released = repo / path, work.release(package) / path
        if file.is_symlink():
            return Outcome(1, f"{path} was made a link")
        if file.suffix == ".rs" and file.exists() and released.exists():
            source = file.read_text(errors="replace")
            file.write_text(restore_inline_tests(source, released.read_text()))
    add_hidden(task, repo, task.hidden)
    return work.suite(package, repo)


def add_hidden(task: Task, repo: Path, text: str) -> None:
    file = repo / task.package.hidden_file
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)


def rerun(work: Workspace, task: Task, patch: Path) -> Outcome:
    """The visible command, on all of the patch."""
    with work.repository(task) as repo:
        run(repo, "git", "apply", str(patch))
        return work.suite(task.package, repo)


def hidden(work: Workspace, task: Task, patch: Path) -> Outcome:
    """The release's tests and the hidden ones, on the patch's changes to source alone."""
    with work.repository(task) as repo:
        run(repo, "git", "apply", "--cached", str(patch))
        globs = [f":(glob){glob}" for glob in (*task.package.source, task.path)]
        listing = ["git", "diff", "--cached", "--name-only", "--no-renames", "-z"]
        paths = run(repo, *listing, "--", *globs).split("\0")[:-1]
        source = [p for p in paths if p == task.path or not TEST_FILE.search(p)]
        if source:
            run(repo, "git", "apply", *(f"--include={p}" for p in source), str(patch))
        return unseen_tests(work, task, repo, source)
