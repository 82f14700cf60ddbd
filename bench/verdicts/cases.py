"""Builds each kind of red build in a project's repository, and states the truth about it."""

import random
import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import faults
from projects import Project, build
from releases import commit, run
from snippets import test_file

T = TypeVar("T")

KINDS = [
    "defect",
    "defect-in-merge",
    "defect-on-base",
    "defect-like-outage",
    "flake",
    "new-flake",
    "setting-like-defect",
    "disk-cleared",
    "tool-missing",
]


@dataclass
class Truth:
    classification: str
    retry: bool = False
    culprit: str | None = None
    line: int | None = None


class Case:
    """One red build. The seed is the project's name and the kind."""

    def __init__(self, project: Project, repo: Path, kind: str) -> None:
        self.project, self.repo, self.kind = project, repo, kind
        self.random = random.Random(f"{project.name} {kind}")
        self.source = repo / project.source
        self.local = repo / ".local"
        self.last_green: str | None = None
        self.log = ""
        self.reset()
        self.faults = faults.find(project, repo, 3) + faults.find(
            project, repo, 1, outage=True
        )
        self.truth = self.seed()

    def git(self, *argv: str) -> str:
        return run(self.repo, "git", *argv)

    def reset(self) -> None:
        self.git("checkout", "--quiet", "--force", "-B", "main", "release")
        self.git("clean", "--quiet", "-fd")
        for ref in self.git("for-each-ref", "--format=%(refname)").split():
            if ref not in ("refs/heads/main", "refs/tags/release"):
                self.git("update-ref", "-d", ref)
        for folder in (self.local, self.repo / ".git/deputy", self.repo / ".deputy"):
            shutil.rmtree(folder, ignore_errors=True)
        self.local.mkdir()
        (self.local / "region").write_text("eu")

    def comment(self) -> None:
        """Adds a harmless hunk to the file that also gets the fault."""
        lines = self.source.read_text().split("\n")
        tops = [
            i
            for i, s in enumerate(lines)
            if re.match(r"(def|class|fn|pub|func|function) ", s)
        ]
        mark = "#" if self.project.language == "python" else "//"
        lines.insert(
            self.random.choice(tops), f"{mark} Note {self.random.getrandbits(24):x}."
        )
        self.source.write_text("\n".join(lines))

    def chores(self, count: int) -> None:
        for _ in range(count):
            self.comment()
            commit(self.repo, "Add a note")

    def branch(self, known_green: bool = True) -> None:
        self.last_green = self.git("rev-parse", "HEAD") if known_green else None
        self.git("checkout", "--quiet", "-b", "feature")

    def add_test(self, condition: str, rate: float = 0.0) -> None:
        (self.repo / self.project.seeded_test).parent.mkdir(exist_ok=True)
        (self.repo / self.project.seeded_test).write_text(
            test_file(self.project, condition, rate)
        )
        commit(self.repo, "Add a test")

    def add_fault(self, index: int) -> Truth:
        self.comment()
        self.comment()
        line = faults.apply(self.faults[index], self.source)
        return Truth("code", culprit=commit(self.repo, "Add a note"), line=line)

    def amid_chores(self, step: Callable[[], T]) -> T:
        before = self.random.randrange(6)
        self.chores(before)
        result = step()
        self.chores(5 - before)
        return result

    def go_red(self) -> None:
        for _ in range(60):
            outcome = build(self.project, self.repo)
            if outcome.returncode:
                self.log = outcome.stdout
                return
        raise RuntimeError(f"{self.project.name} {self.kind} does not fail")

    def seed_defect_in_merge(self) -> Truth:
        """The fault is on a merged branch, after two commits that do not build."""
        self.branch()
        self.git("checkout", "--quiet", "-b", "side")
        clean = self.source.read_text()
        for junk in (")(\n", ")()\n"):
            self.source.write_text(clean + junk)
            commit(self.repo, "Start a change")
        self.source.write_text(clean)
        commit(self.repo, "Finish the change")
        truth = self.add_fault(1)
        self.chores(1)
        self.git("checkout", "--quiet", "feature")
        (self.repo / "NOTES.txt").write_text("Notes\n")
        commit(self.repo, "Add notes")
        self.git("merge", "--quiet", "--no-edit", "side")
        self.chores(2)
        return truth

    def seed(self) -> Truth:
        rate = self.random.choice([0.3, 0.5, 0.8])
        match self.kind:
            case "defect" | "defect-like-outage":
                self.branch()
                truth = self.amid_chores(
                    lambda: self.add_fault(0 if self.kind == "defect" else 3)
                )
            case "defect-in-merge":
                truth = self.seed_defect_in_merge()
            case "defect-on-base":
                truth = self.amid_chores(lambda: self.add_fault(2))
                self.branch(known_green=False)
                self.chores(2)
            case "new-flake":
                self.branch()
                self.amid_chores(lambda: self.add_test("chance", rate))
                truth = Truth("flake")
            case _:
                flake = self.kind == "flake"
                self.add_test("chance" if flake else self.kind.split("-")[0], rate)
                self.branch(known_green=self.kind != "tool-missing")
                self.chores(3)
                truth = Truth("flake", retry=True) if flake else Truth("env")
        if self.kind == "setting-like-defect":
            (self.local / "region").write_text("us")
        if self.kind == "disk-cleared":
            (self.local / "report").symlink_to("/dev/full")
        self.go_red()
        (self.local / "report").unlink(missing_ok=True)
        return truth
