"""Finds one-line faults that a project's own suite notices, by seeded mutation."""

import json
import random
import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

from projects import Project, build
from snippets import OUTAGE, REFUSED, dialect

SWAPS = [
    (" === ", " !== "),
    (" == ", " != "),
    (" != ", " == "),
    (" + 1", " + 2"),
    (" - 1", " - 2"),
    (" && ", " || "),
    (" and ", " or "),
    (" is None", " is not None"),
    (" !== ", " === "),
    (" = true", " = false"),
    (" = false", " = true"),
    (".toLowerCase()", ".toUpperCase()"),
    (" += ", " -= "),
    (".trim()", ""),
]


@dataclass(frozen=True)
class Fault:
    line: str
    replacement: str


def candidates(project: Project, source: str, outage: bool) -> Iterator[Fault]:
    code = source.split("#[cfg(test)]")[0].splitlines()
    lines = [line for line in code if source.splitlines().count(line) == 1]
    lines = [
        line for line in lines if not re.match(r"\s*(//|#|\*|/\*|>>>|\.\.\.)", line)
    ]
    random.Random(project.name).shuffle(lines)
    for line in lines:
        if not outage:
            yield from [
                Fault(line, line.replace(a, b, 1)) for a, b in SWAPS if a in line
            ][:1]
        elif statement := re.match(r"(\s+)(return|let) ", line):
            yield Fault(line, f"{statement[1]}{OUTAGE[dialect(project)]}\n{line}")


def apply(fault: Fault, path: Path) -> int:
    """Applies the fault and returns its line number."""
    lines = path.read_text().split("\n")
    index = lines.index(fault.line)
    lines[index] = fault.replacement
    path.write_text("\n".join(lines))
    return index + 1


def find(project: Project, repo: Path, count: int, outage: bool = False) -> list[Fault]:
    """The first `count` faults that turn the suite red without hanging it. Cached beside `repo`."""
    cache = repo.with_name(f"{project.name}.{'outages' if outage else 'faults'}.json")
    if cache.exists():
        return [Fault(**fault) for fault in json.loads(cache.read_text())]
    path = repo / project.source
    source = path.read_text()
    found: list[Fault] = []
    for fault in candidates(project, source, outage):
        apply(fault, path)
        outcome = build(project, repo)
        path.write_text(source)
        if outcome.returncode not in (0, 124) and (
            REFUSED in outcome.stdout or not outage
        ):
            found.append(fault)
        if len(found) == count:
            cache.write_text(json.dumps([asdict(fault) for fault in found]))
            return found
    raise RuntimeError(f"{project.name}: the suite notices only {len(found)} faults")
