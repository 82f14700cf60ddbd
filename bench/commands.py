"""Times every command of deputy, on a small and on a large repository.

Each runs with inputs of the usual size, and with ten times those. The tests take a few
milliseconds, and the model and the forge are scripted, so the time is deputy's and git's.
"""

import argparse
import json
import os
import select
import shutil
import statistics
import subprocess
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

from commands_shop import LOADS, SIZES, Load, Size, build
from ledger_support import Shell

BRANCH = "agent/1-price-the-new-items"


class Scripted(BaseHTTPRequestHandler):
    """A model that makes the load's change in one reply, and a forge with one branch."""

    load = LOADS[0]

    def do_GET(self) -> None:
        self.answer({"id": 1, "login": "deputy-bot", "default_branch": "main"})

    def do_POST(self) -> None:
        request = self.rfile.read(int(self.headers["content-length"]))
        tokens = len(request) // 4
        if self.path.endswith("count_tokens"):
            return self.answer({"input_tokens": tokens})
        files = self.load.change
        if b"<review>" in request:
            path, text = next(iter(files.items()))
            files = {path: f"# Prices are in cents.\n{text}"}
        criteria = [
            {"number": number, "tests": [test]}
            for number, test in enumerate(self.load.tests, 1)
        ]
        calls: list[tuple[str, dict[str, Any]]] = [
            *(("write", {"path": path, "content": files[path]}) for path in files),
            ("finish", {"subject": "Add prices", "summary": "", "criteria": criteria}),
        ]
        content = [
            {"type": "tool_use", "id": f"call_{index}", "name": name, "input": fields}
            for index, (name, fields) in enumerate(calls)
        ]
        usage = {"input_tokens": tokens, "output_tokens": 1000}
        self.answer({"content": content, "stop_reason": "tool_use", "usage": usage})

    def answer(self, value: object) -> None:
        body = json.dumps(value).encode()
        self.send_response(200)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass


@dataclass(frozen=True)
class Step:
    """A command, and what shows that it did its whole job."""

    name: str
    args: str
    says: str
    status: int = 0
    variables: dict[str, str] = field(default_factory=dict)


def story(shell: Shell, load: Load, inputs: Path, server: str) -> Iterator[Step]:
    """Every command, in an order in which each finds what it needs."""
    log, ticket, description = (inputs / name for name in ("log", "1.md", "pull.md"))
    log.write_text(load.log())
    ticket.write_text(load.ticket())
    description.write_text(load.description())
    model = {
        "DEPUTY_MODEL": "anthropic",
        "ANTHROPIC_API_KEY": "scripted-key",
        "ANTHROPIC_BASE_URL": server,
    }
    forge = {
        "DEPUTY_FORGE": "gitea",
        "DEPUTY_FORGE_TOKEN": "scripted-token",
        "GITHUB_EVENT_NAME": "push",
        "GITHUB_EVENT_PATH": os.devnull,
        "GIT_CONFIG_COUNT": "2",
        "GIT_CONFIG_KEY_0": "remote.origin.url",
        "GIT_CONFIG_VALUE_0": f"{server}/team/shop.git",
        "GIT_CONFIG_KEY_1": f"url.{shell.folder}.insteadOf",
        "GIT_CONFIG_VALUE_1": f"{server}/team/shop.git",
    }
    yield Step("ledger, first use", "budget", "Budget of")
    yield Step("budget", "budget", "Budget of")
    yield Step("ledger", "ledger", "green_run")
    yield Step("ledger verify", "ledger verify", "is sound")
    yield Step("autonomy", "autonomy", "is at level")
    yield Step("report", "report", "report.html")
    yield Step("generate man", "generate man", "triage")
    yield Step("check", f"check {ticket}", BRANCH)
    yield Step("distill", f"distill {log}", "assert 7 == 100")
    yield Step("triage --no-trials", f"triage --no-trials --log {log}", "price_0_0")
    yield Step("trial", "trial -- true", "status 0")
    yield Step("doctor", "doctor", "sandbox")
    yield Step("event, a push", "event", "Nothing to do", variables=forge)
    yield Step("run, green", "run -- sh run_tests.sh", "PASSED")
    claims = f"--ticket {ticket} --description {description}"
    yield Step("prove", f"prove good-{load.factor} {claims} --json", '"proven"')
    yield Step("work", f"work {ticket}", f"ready: {BRANCH}", variables=model)
    yield Step("review", f"review {BRANCH} --request-changes -m Cents?", "You asked")
    yield Step("revise", f"revise {BRANCH}", f"ready: {BRANCH}", variables=model)
    shell.deputy(["review", BRANCH, "--approve"])
    yield Step("merge", f"merge {BRANCH}", "Merged")
    shell.git("reset", "-q", "--hard", "refs/bench/main")
    shell.git("switch", "-q", f"red-{load.factor}")
    yield Step("triage", f"triage --log {log} --no-fix", "src/shop/part_0.py:4")
    yield Step("run, red", "run -- sh run_tests.sh", "deputy/autofix-", status=1)
    shell.git("switch", "-q", "main")
    yield Step("init", "init", "tickets/template.md")
    yield Step("demo", "demo", "Code defect")


def reset(shell: Shell, load: Load) -> None:
    """Takes back all that a story did."""
    shell.git("checkout", "-qf", "-B", "main", "refs/bench/main")
    for name in (".deputy", ".git/deputy", "tickets"):
        shutil.rmtree(shell.folder / name, ignore_errors=True)
    made = ["refs/heads/agent", "refs/heads/deputy", "refs/deputy", "refs/remotes"]
    for name in shell.git("for-each-ref", "--format=%(refname)", *made).split():
        shell.git("update-ref", "-d", name)
    ledger = f"refs/bench/ledger-{load.factor}"
    shell.git("update-ref", "refs/heads/deputy-ledger", ledger)


def peak_of_child(parent: int) -> int:
    """The most KiB that the child of a process has had resident so far."""
    try:
        child = int(Path(f"/proc/{parent}/task/{parent}/children").read_text())
        status = Path(f"/proc/{child}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0])
    except (OSError, ValueError, IndexError):
        return 0


def measure(shell: Shell, step: Step, scratch: Path) -> tuple[float, float, float]:
    """Milliseconds, deputy's own peak MiB, and that of the largest process under it."""
    usage, output = scratch / "usage", scratch / "output"
    command = ["time", "-qf", "%M", "-o", str(usage), str(shell.binary)]
    own, started = 0, time.perf_counter()
    with (
        output.open("w") as file,
        subprocess.Popen(
            command + step.args.split(),
            cwd=shell.folder,
            env=shell.env | step.variables,
            stdout=file,
            stderr=file,
        ) as process,
        open(os.pidfd_open(process.pid)) as ended,
    ):
        while not select.select([ended], [], [], 0.003)[0]:
            own = max(own, peak_of_child(process.pid))
    elapsed = time.perf_counter() - started
    said = output.read_text()
    if process.returncode != step.status or step.says not in said:
        raise SystemExit(f"`deputy {step.args}` went wrong:\n{said[-3000:]}")
    return elapsed * 1000, own / 1024, int(usage.read_text()) / 1024


def checkout(binary: Path, cache: Path, size: Size) -> Shell:
    shell = Shell(binary, cache / size.name, {"CI": "", "HOME": str(Path.home())})
    if not shell.folder.exists():
        draft = replace(shell, folder=Path(tempfile.mkdtemp(dir=cache)))
        build(draft, size)
        draft.folder.rename(shell.folder)
        os.sync()
    return shell


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("deputy", type=Path, help="the binary")
    parser.add_argument(
        "--cache",
        type=Path,
        default=Path(tempfile.gettempdir(), "deputy-bench"),
        help="where the repositories are built once and kept (1.7 GB)",
    )
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--sizes", nargs="+", default=[size.name for size in SIZES])
    args = parser.parse_args()
    args.cache.mkdir(parents=True, exist_ok=True)

    server = HTTPServer(("127.0.0.1", 0), Scripted)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}"
    rows: dict[str, list[str]] = defaultdict(list)
    for size in (size for size in SIZES if size.name in args.sizes):
        shell = checkout(args.deputy.resolve(), args.cache.resolve(), size)
        for load in LOADS:
            Scripted.load = load
            runs = defaultdict(list)
            for _ in range(args.rounds):
                reset(shell, load)
                with tempfile.TemporaryDirectory() as scratch:
                    for step in story(shell, load, Path(scratch), url):
                        runs[step.name].append(measure(shell, step, Path(scratch)))
            rows["Command"].append(f"{size.name}, {load.factor}x")
            rows["---"].append("--:")
            for name, results in runs.items():
                times, own, largest = zip(*results, strict=True)
                memory = f"{max(own):.0f}/{max(largest):.0f} MiB"
                rows[f"`{name}`"].append(
                    f"{statistics.median(times):,.0f} ms, {memory}"
                )
    for name, cells in rows.items():
        print("|", " | ".join([name, *cells]), "|")


if __name__ == "__main__":
    main()
