"""Times the ledger's commands on a short and on a long ledger.

The ledgers are written here, from the format in docs/governance.md, with one commit an event as
in real use. `deputy ledger verify` has to accept them before anything is timed.
"""

import argparse
import hashlib
import itertools
import json
import resource
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import IO, Any

from ledger_support import TRIAGE, Shell, make_origin

AGENT = "deputy-bot"
Event = dict[str, Any]


def amount(tokens: int) -> dict[str, int]:
    return {"tokens": tokens, "cost_micros": 0}


def digest(text: object) -> str:
    return hashlib.sha256(str(text).encode()).hexdigest()


def events(count: int) -> Iterator[Event]:
    """A year of triages, each a reservation, a settlement, a verdict and a green run."""
    start = datetime.now(UTC) - timedelta(days=365)
    for number in range(count):
        first = number - number % 4
        at = (start + timedelta(days=365 * first / count)).strftime("%FT%TZ")
        call = {"model": "ollama/small", "request_hash": digest(first)}
        steps: list[Event] = [
            {"action": "reserved", **call, "reserved": amount(2000)},
            {
                "action": "settled",
                **call,
                "reservation": digest(f"id{first}")[:32],
                "reserved_at": at,
                "released": amount(2000),
                "usage": {
                    "input": 900,
                    "output": 100,
                    "cache_read": 0,
                    "cache_write": 0,
                },
                "cost_micros": 0,
                "tokens_spent": 1000,
            },
            {
                "action": "verdict",
                "class": "flake",
                "basis": "log",
                "tests": [f"t{first % 97}"],
            },
            {"action": "green_run", "command": "pytest"},
        ]
        yield {
            "ts": at,
            "identity": AGENT,
            "email": f"{AGENT}@agents.local",
            "tokens_spent": 0,
            "budget_remaining": 0,
            "detail": "A sentence of about the usual length, on what happened and why.",
            "commit": digest(f"commit{first}")[:40],
            "id": digest(f"id{number}")[:32],
            **steps[number % 4],
        }


class Writer:
    """Turns events into a stream for `git fast-import`."""

    def __init__(self, stream: IO[bytes]) -> None:
        self.stream = stream
        self.count = 0
        self.hash = ""
        self.totals: dict[str, dict[str, Any]] = {
            period: defaultdict(lambda: {"spent": amount(0), "reserved": amount(0)})
            for period in ("months", "days")
        }

    def charge(self, event: Event) -> None:
        if event["action"] not in ("reserved", "settled"):
            return
        day = str(event.get("reserved_at", event["ts"]))[:10]
        for tally in (self.totals["months"][f"{day[:8]}01"], self.totals["days"][day]):
            tally["reserved"]["tokens"] += event.get("reserved", amount(0))["tokens"]
            tally["reserved"]["tokens"] -= event.get("released", amount(0))["tokens"]
            tally["spent"]["tokens"] += event["tokens_spent"]
            tally["spent"]["cost_micros"] += event.get("cost_micros", 0)
        if len(self.totals["days"]) > 40:
            del self.totals["days"][min(self.totals["days"])]

    def data(self, header: str, text: str) -> None:
        self.stream.write(f"{header}\ndata {len(text.encode())}\n{text}\n".encode())

    def write_file(self, batch: tuple[Event, ...]) -> None:
        """Writes the up to 100 events of one file."""
        path = f"events/{self.count // 10_000:04}/{self.count // 100 % 100:02}.jsonl"
        lines, commits = "", []
        # Versions of one file come together, as git compresses a blob against the one before.
        for mark, event in enumerate(batch, 1):
            text = json.dumps(event, separators=(",", ":"))
            self.count, self.hash = self.count + 1, digest(self.hash + text)
            self.charge(event)
            lines += f'{{"seq":{self.count},"hash":"{self.hash}",{text[1:]}\n'
            self.data(f"blob\nmark :{mark}", lines)
            spending = {AGENT: self.totals} if self.totals["days"] else {}
            state = {
                "format": 1,
                "events": self.count,
                "hash": self.hash,
                "spending": spending,
            }
            seconds = int(datetime.fromisoformat(event["ts"]).timestamp())
            commits.append(
                (mark, seconds, f"{self.count} {self.hash}", json.dumps(state))
            )
        for mark, seconds, head, state_text in commits:
            header = (
                f"commit refs/heads/deputy-ledger\ncommitter ledger <> {seconds} +0000"
            )
            self.data(header, f"Record an event\n\nLedger-Head: {head}\n")
            self.data(
                f"M 100644 :{mark} {path}\nM 100644 inline state.json", state_text
            )


def write_ledger(repository: Path, source: Iterator[Event]) -> None:
    command = ["git", "fast-import", "--quiet"]
    with subprocess.Popen(command, cwd=repository, stdin=subprocess.PIPE) as git:
        assert git.stdin is not None
        writer = Writer(git.stdin)
        while batch := tuple(itertools.islice(source, 100)):
            writer.write_file(batch)


def cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def seconds(shell: Shell, args: list[str]) -> tuple[float, float]:
    """Wall time, and the CPU time of deputy and of git on both sides."""
    wall, cpu = time.perf_counter(), cpu_of_children()
    shell.deputy(args)
    return time.perf_counter() - wall, cpu_of_children() - cpu


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("deputy", type=Path, help="the binary")
    parser.add_argument("--events", type=int, nargs="+", default=[1_000, 100_000])
    parser.add_argument(
        "--keep", type=Path, help="a folder that keeps the ledgers for reruns"
    )
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        rows: dict[str, dict[int, list[tuple[float, float]]]] = defaultdict(
            lambda: defaultdict(list)
        )
        clones = {}
        for count in args.events:
            shell = Shell(args.deputy.resolve(), Path(scratch))
            origin = (args.keep or shell.folder).resolve() / f"origin-{count}.git"
            if not origin.exists():
                make_origin(shell, origin)
                write_ledger(origin, events(count))
                shell.git("-C", origin, "repack", "-adq")
            shell.git("clone", "-q", "--bare", origin, f"{count}.git")
            shared = clones[count] = shell.clone(
                shell.folder / f"{count}.git", f"clone-{count}"
            )
            rows["first use in a depth-1 clone"][count].append(
                seconds(shared, ["budget"])
            )
            for command in ("ledger verify", "autonomy", "report"):
                rows[command][count].append(seconds(shared, command.split()))
            rows["autonomy, again"][count].append(seconds(shared, ["autonomy"]))

        # The sizes take turns, so that other load on the machine falls on each alike.
        for sharing, policy in (
            ("shared", ""),
            ("local", "[ledger]\nshare = 'never'\n"),
        ):
            for _, (count, clone) in itertools.product(range(25), clones.items()):
                (clone.folder / "deputy.toml").write_text(policy)
                rows[f"budget, {sharing}"][count].append(seconds(clone, ["budget"]))
                rows[f"append, {sharing}"][count].append(seconds(clone, TRIAGE))

    print(
        f"{'median ms, wall and CPU':30}", *(f"{count:>15,}" for count in args.events)
    )
    for name, times in rows.items():
        columns = (
            column for each in times.values() for column in zip(*each, strict=True)
        )
        print(
            f"{name:30}",
            *(f"{statistics.median(column) * 1000:7.0f}" for column in columns),
        )


if __name__ == "__main__":
    main()
