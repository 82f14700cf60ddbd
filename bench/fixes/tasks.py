"""The defects and tickets, as tasks/PART/PACKAGE.toml lists them."""

import shlex
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    language: Literal["python", "rust", "node"]
    command: str
    source: list[str]
    """The globs that a defect's fix may change."""
    hidden_file: str
    requires: list[str] = field(default_factory=list)
    remove: list[str] = field(default_factory=list)

    @property
    def argv(self) -> list[str]:
        """The command's words. No shell is involved, so a glob is the runner's to expand."""
        return shlex.split(self.command)


@dataclass(frozen=True)
class Task:
    part: str
    package: Package
    kind: Literal["defect", "ticket"]
    id: str
    path: str
    find: str
    replace: str
    """With `find`: the edit that seeds a defect, or a ticket's reference solution."""
    hidden: str
    text: str
    """The ticket."""

    @property
    def name(self) -> str:
        return f"{self.package.name}.{self.id}"

    def edit(self, repo: Path) -> None:
        file, find = repo / self.path, self.find.encode()
        source = file.read_bytes()
        if (times := source.count(find)) != 1:
            raise ValueError(f"`find` is in {self.path} {times} times, not once")
        file.write_bytes(source.replace(find, self.replace.encode()))


def read(file: Path) -> list[Task]:
    listed = tomllib.loads(file.read_text())
    defects, tickets = listed.pop("defect", []), listed.pop("ticket", [])
    package = Package(**listed)

    def task(kind: Literal["defect", "ticket"], entry: dict[str, Any]) -> Task:
        edit, text = (
            (entry, "") if kind == "defect" else (entry["solution"], entry["text"])
        )
        return Task(file.parent.name, package, kind, entry["id"], entry["path"],
                    edit["find"], edit["replace"], entry["hidden"], text)  # fmt: skip

    return [task("defect", entry) for entry in defects] + [
        task("ticket", entry) for entry in tickets
    ]


def load(folder: Path) -> list[Task]:
    """Every task, with packages and kinds taking turns, so that a partial run is a fair sample."""
    turns: dict[str, tuple[tuple[int, int], Task]] = {}
    for number, file in enumerate(sorted(folder.glob("*/*.toml"))):
        try:
            tasks = read(file)
        except (KeyError, TypeError, tomllib.TOMLDecodeError) as error:
            raise SystemExit(f"{file} is not a task file: {error!r}") from error
        for side, kind in enumerate(("defect", "ticket")):
            for turn, task in enumerate(task for task in tasks if task.kind == kind):
                if task.name in turns:
                    raise SystemExit(f"{file}: two tasks are named {task.name}")
                turns[task.name] = (turn, (number + side) % 2), task
    return [task for _, task in sorted(turns.values(), key=lambda entry: entry[0])]
