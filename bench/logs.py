"""Measures `deputy distill`: evidence kept on labelled logs, and speed on 500 MB logs."""

import argparse
import hashlib
import json
import os
import random
import re
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

DECORATION = re.compile(
    r"(?:\x1b|\^\[)\[[0-?]*[ -/]*[@-~]|^\ufeff?\d{4}-\d\d-\d\dT\S+Z |travis_(?:time|fold):\S*"
)
BIG_BYTES = 500_000_000
NEEDLE = "src/ledger.c:31:9: error: 'balance' undeclared"


@dataclass(frozen=True)
class Case:
    log: Path
    project: str
    # For each piece of evidence, the line ranges of which any one counts.
    evidence: list[list[tuple[int, int]]]

    @property
    def part(self) -> str:
        held_out = hashlib.sha256(self.project.encode()).digest()[0] % 4 == 3
        return "held out" if held_out else "tuning"

    def lines(self) -> list[str]:
        raw = self.log.read_bytes().decode(errors="replace").split("\n")
        return [DECORATION.sub("", line).rstrip().split("\r")[-1] for line in raw]


def cases(folder: Path, name: str) -> Iterator[Case]:
    for row in map(json.loads, (folder / f"{name}.jsonl").read_text().splitlines()):
        copies = row.get("also_at", [])
        evidence = [[(a, b) for a, b in [span, *copies]] for span in row["evidence"]]
        yield Case(folder / row["log"], row["project"], evidence)


def needed(lines: list[str], span: tuple[int, int]) -> set[int]:
    return {
        number for number in range(span[0], span[1] + 1) if lines[number - 1].strip()
    }


def covers(case: Case, lines: list[str], shown: set[int]) -> bool:
    return all(
        any(needed(lines, span) <= shown for span in spans) for spans in case.evidence
    )


def size(lines: list[str], numbers: set[int]) -> int:
    return sum(len(lines[number - 1].encode()) + 1 for number in numbers) - 1


def tail(lines: list[str], cap: int) -> set[int]:
    shown = set()
    for number in range(len(lines), 0, -1):
        cap -= len(lines[number - 1].encode()) + 1
        if cap < 0:
            break
        shown.add(number)
    return shown


def distilled(deputy: str, case: Case, lines: list[str], cap: int) -> set[int]:
    """The lines that `distill` shows whole. A shortened line does not count."""
    command = [deputy, "distill", str(case.log), "--json", "--max-bytes", str(cap)]
    excerpts = json.loads(subprocess.check_output(command))["excerpts"]
    if sum(len(excerpt["text"].encode()) for excerpt in excerpts) > cap:
        raise SystemExit(f"{case.log}: the excerpts are over {cap} bytes")
    return {
        number
        for excerpt in excerpts
        for number, text in enumerate(
            excerpt["text"].split("\n"), excerpt["first_line"]
        )
        if text.count("…") <= lines[number - 1].count("…")
    }


def evidence(deputy: str, folder: Path) -> None:
    print("| Set | Bytes | Part | Logs | Cleaned tail | `distill` | Evidence fits |")
    print("|---|--:|---|--:|--:|--:|--:|")
    for name, cap in [("logchunks", 8000), ("logchunks", 2000), ("logdx", 8000)]:
        for part in ["held out", "tuning"]:
            chosen = [case for case in cases(folder, name) if case.part == part]
            hits: Counter[str] = Counter()
            for case in chosen:
                lines = case.lines()
                wanted = {n for spans in case.evidence for n in needed(lines, spans[0])}
                hits["tail"] += covers(case, lines, tail(lines, cap))
                hits["distill"] += covers(
                    case, lines, distilled(deputy, case, lines, cap)
                )
                hits["fits"] += size(lines, wanted) <= cap
            shares = " | ".join(f"{count / len(chosen):.1%}" for count in hits.values())
            print(
                f"| {name} | {cap:,} | {part} | {len(chosen)} | {shares} |", flush=True
            )


def real_logs(folder: Path) -> bytes:
    return b"".join(case.log.read_bytes() for case in cases(folder, "logchunks"))


def passing_tests() -> bytes:
    """Most of these lines have "error" or "failure" in a test's name."""
    words = [
        "parse",
        "load",
        "merge",
        "error",
        "failure",
        "retry",
        "cache",
        "user",
        "order",
    ]
    pick = random.Random(1)
    return "".join(
        f"2026-01-01T10:00:00.{n:07}Z tests/test_app.py::test_"
        f"{'_'.join(pick.choices(words, k=4))}[{n}] \x1b[32mPASSED\x1b[0m\n"
        for n in range(100_000)
    ).encode()


def write_big(path: Path, filler: Callable[[], bytes]) -> None:
    """Repeats the filler, with one compiler error in the middle."""
    half = filler()
    with path.open("wb") as file:
        for end in [f"\n{NEEDLE}\n".encode(), b""]:
            for start in range(0, BIG_BYTES // 2, len(half)):
                file.write(half[: BIG_BYTES // 2 - start])
            file.write(end)


def measure(command: list[str]) -> tuple[float, float, str]:
    """The best of five times in seconds, the peak memory in MiB by GNU time, and the output."""
    times = []
    for _ in range(5):
        start = time.perf_counter()
        run = subprocess.run(
            ["time", "-f", "%M", *command], capture_output=True, check=True
        )
        times.append(time.perf_counter() - start)
    return min(times), int(run.stderr.split()[-1]) / 1024, run.stdout.decode()


def speed(deputy: str, folder: Path) -> None:
    print("| 500 MB of | `grep` | `distill` | Ratio | Memory | Planted error shown |")
    print("|---|--:|--:|--:|--:|---|")
    fillers: dict[str, Callable[[], bytes]] = {
        "passing tests": passing_tests,
        "failed LogChunks builds": partial(real_logs, folder),
    }
    for name, filler in fillers.items():
        with tempfile.TemporaryDirectory() as scratch:
            log = Path(scratch, "big.log")
            write_big(log, filler)
            os.sync()
            grep, _, _ = measure(["grep", "-ciE", "error|fail", str(log)])
            ours, memory, output = measure([deputy, "distill", str(log)])
        found = "yes" if NEEDLE in output else "no"
        figures = f"{grep:.2f} s | {ours:.2f} s | {ours / grep:.1f} | {memory:.0f} MiB"
        print(f"| {name} | {figures} | {found} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["evidence", "speed"])
    parser.add_argument(
        "folder", type=Path, help="holds logchunks.jsonl and logdx.jsonl"
    )
    parser.add_argument("--deputy", default="target/release/deputy")
    args = parser.parse_args()
    {"evidence": evidence, "speed": speed}[args.measure](args.deputy, args.folder)


if __name__ == "__main__":
    main()
