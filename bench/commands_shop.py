"""The project that bench/commands.py works on: its repository, a change, a ticket and a log."""

import hashlib
import itertools
import random
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ledger_scale import events, write_ledger
from ledger_support import Shell

Files = dict[str, str]

MODULES = 50
FUNCTIONS = 20
ADDED_FUNCTIONS = 5

POLICY = """test = "sh run_tests.sh"
[autonomy]
files = 1000
[ledger]
share = "never"
"""

# Reports 1,000 tests as pytest would, in a few milliseconds. A test passes if each of its
# assertions names a function with the number that it returns.
RUNNER = """exec awk '
function report() {
    if (test) print test, (ok ? "PASSED" : "FAILED")
    failed += test && !ok
}
/^def test_/ { report(); test = FILENAME "::" substr($2, 1, length($2) - 3); ok = 1 }
/^def price_/ { name = substr($2, 1, length($2) - 1) }
$1 == "return" { value[name] = $2 }
$1 == "assert" && value[$2] != $4 { ok = 0 }
END { report(); exit failed > 0 }
' src/shop/*.py tests/*.py
"""


@dataclass(frozen=True)
class Size:
    name: str
    other_files: int
    commits: int
    ignored_files: int


SIZES = [Size("small", 0, 50, 100), Size("large", 99_900, 50_000, 20_000)]


def module(number: int, functions: int) -> Files:
    code, tests = "", f"from shop.part_{number} import *\n"
    for index in range(functions):
        name, price = f"price_{number}_{index}", 100 + index
        code += (
            f'def {name}():\n    """The price of item {index}."""\n'
            f'    audit("{name}", level={index})\n    return {price}\n\n\n'
        )
        tests += f"\n\ndef test_{name}():\n    assert {name}() == {price}\n"
    return {f"src/shop/part_{number}.py": code, f"tests/test_part_{number}.py": tests}


def other_file(number: int, version: int) -> Files:
    """About 600 bytes of source that no test reaches, 100 files to a folder."""
    path = f"lib/area_{number // 3000}/unit_{number // 100}/file_{number}.py"
    digest = hashlib.sha256(f"{number} {version}".encode()).hexdigest()
    words = [digest[at : at + 6] for at in range(0, 60, 6)]
    body = "def step_{0}(value):\n    return scale(value, '{0}') + 1\n\n"
    return {path: "".join(body.format(word) for word in words)}


@dataclass(frozen=True)
class Load:
    """The inputs of one job. At factor 1 they are of the usual size."""

    factor: int

    @property
    def modules(self) -> range:
        return range(5 * self.factor)

    @property
    def change(self) -> Files:
        grown = (module(number, FUNCTIONS + ADDED_FUNCTIONS) for number in self.modules)
        return {path: text for files in grown for path, text in files.items()}

    @property
    def tests(self) -> list[str]:
        """The test of each criterion."""
        return [f"test_price_{number}_{FUNCTIONS}" for number in self.modules]

    def ticket(self) -> str:
        context = "The catalogue has new items, and the shop cannot price them yet. "
        criteria = "".join(
            f"- [ ] price_{number}_{FUNCTIONS}() == {100 + FUNCTIONS}\n"
            for number in self.modules
        )
        return (
            f"# 1: Price the new items\n\n## Context\n{context * 25 * self.factor}\n\n"
            f"## Acceptance criteria\n{criteria}\n## Constraints\n"
            f"- Files in scope: {', '.join(self.change)}\n"
            "- No new dependencies\n- Do not change any signature\n"
        )

    def description(self) -> str:
        return "Prices the new items.\n\n" + "".join(
            f"- price_{number}_{FUNCTIONS}() == {100 + FUNCTIONS}: `{test}`, "
            f"after a change to `src/shop/part_{number}.py`\n"
            for number, test in zip(self.modules, self.tests, strict=True)
        )

    def log(self) -> str:
        chance = random.Random(1)
        forms = [
            "Collecting package-{0}>={1}.0 (from -r requirements.txt (line {1}))",
            "  Downloading package_{0}-{1}.2-py3-none-any.whl ({0} kB)",
            "\x1b[32m   Compiling\x1b[0m part-{0} v0.{1}.0",
            "lib/unit_{0}.py:{1}: DeprecationWarning: step_{0} is deprecated",
            "tests/test_unit_{1}.py::test_step_{0} PASSED               [ {1}%]",
        ]
        noise = "".join(
            chance.choice(forms).format(chance.randrange(9999), chance.randrange(99))
            + "\n"
            for _ in range(3400 * self.factor)
        )
        return noise + (
            "=========== FAILURES ===========\n______ test_price_0_0 ______\n"
            ">       assert price_0_0() == 100\nE       assert 7 == 100\n"
            "tests/test_part_0.py:5: AssertionError\n"
            "FAILED tests/test_part_0.py::test_price_0_0 - assert 7 == 100\n"
        )

    def branches(self) -> Iterator[tuple[str, Files]]:
        """The change as commits, once sound and once with a defect halfway."""
        files, count = list(self.change.items()), 3 * self.factor
        for index in range(count):
            first, last = (len(self.modules) * at // count for at in (index, index + 1))
            part = dict(files[2 * first : 2 * last])
            yield f"good-{self.factor}", part
            if index == count // 2:
                path, text = files[0]
                part = {**part, path: text.replace("return 100", "return 7")}
            yield f"red-{self.factor}", part


LOADS = [Load(1), Load(10)]


def history(size: Size) -> Iterator[tuple[str, Files]]:
    start = {".gitignore": "build/\n", "deputy.toml": POLICY, "run_tests.sh": RUNNER}
    for number in range(MODULES):
        start |= module(number, FUNCTIONS)
    for number in range(size.other_files):
        start |= other_file(number, 0)
    yield "main", start
    for version in range(1, size.commits):
        yield "main", other_file(version * 7 % (size.other_files or 1), version)
    for load in LOADS:
        yield from load.branches()


def write_history(repository: Path, commits: Iterator[tuple[str, Files]]) -> None:
    def data(text: str) -> str:
        return f"data {len(text.encode())}\n{text}\n"

    started = {"main"}
    command = ["git", "fast-import", "--quiet"]
    with subprocess.Popen(command, cwd=repository, stdin=subprocess.PIPE) as git:
        assert git.stdin is not None
        for (branch, files), time in zip(commits, itertools.count(1_500_000_000, 3600)):
            head = f"commit refs/heads/{branch}\ncommitter maintainer <> {time} +0000\n"
            head += data(f"Change {len(files)} files")
            if branch not in started:
                head += "from refs/heads/main\n"
                started.add(branch)
            git.stdin.write(head.encode())
            for path, text in files.items():
                git.stdin.write(f"M 100644 inline {path}\n{data(text)}".encode())


def build(shell: Shell, size: Size) -> None:
    """Makes the checkout, with a ledger for each load under refs/bench/."""
    shell.git("init", "-q", "-b", "main")
    shell.git("config", "user.name", "maintainer")
    shell.git("config", "user.email", "m@example.com")
    write_history(shell.folder, history(size))
    shell.git("reset", "-q", "--hard")
    for number in range(size.ignored_files):
        path = shell.folder / f"build/{number // 100}/{number}.o"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(bytes(53_700))
    for load in LOADS:
        write_ledger(shell.folder, events(1000 * load.factor))
        shell.git("update-ref", f"refs/bench/ledger-{load.factor}", "deputy-ledger")
        shell.git("update-ref", "-d", "refs/heads/deputy-ledger")
    shell.git("update-ref", "refs/bench/main", "main")
