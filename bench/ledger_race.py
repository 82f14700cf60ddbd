"""Races fresh clones on one budget, kills some with SIGKILL, and audits the ledger.

The model is a stub that bills all the output that a request allows. Exits 1 if a promise breaks.
"""

import argparse
import json
import random
import subprocess
import tempfile
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from ledger_support import TRIAGE, Shell, make_origin


class Stub(ThreadingHTTPServer):
    """An OpenAI-compatible server that keeps the bill of every call."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.bills: list[int] = []

    def handle_error(self, request: object, client_address: object) -> None:
        """A killed runner hangs up on its answer, and is billed all the same."""


class Handler(BaseHTTPRequestHandler):
    server: Stub

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        usage = {
            "prompt_tokens": len(json.dumps(body["messages"])) // 4,
            "completion_tokens": body.get("max_tokens")
            or body["max_completion_tokens"],
        }
        self.server.bills.append(sum(usage.values()))
        time.sleep(0.2)
        answer = json.dumps(
            {"lines": [1], "reason": "The gauge.", "classification": "code"}
        )
        choice = {
            "message": {"role": "assistant", "content": answer},
            "finish_reason": "stop",
        }
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [choice], "usage": usage}).encode())

    def log_message(self, format: str, *args: object) -> None:
        """Requests are not logged."""


def race(clones: list[Shell], kills: int, chance: random.Random) -> int:
    """Runs a triage in every clone at once, and returns how many were killed."""
    quiet = subprocess.DEVNULL
    runs = [
        subprocess.Popen(
            [c.binary, *TRIAGE], cwd=c.folder, env=c.env, stdout=quiet, stderr=quiet
        )
        for c in clones
    ]
    for run in chance.sample(runs, kills):
        time.sleep(chance.uniform(0, 1))
        run.kill()
    return sum(run.wait() < 0 for run in runs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("deputy", type=Path, help="the binary")
    parser.add_argument("--clones", type=int, default=32)
    parser.add_argument("--kills", type=int, default=8)
    parser.add_argument("--limit", type=int, default=60_000)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()

    stub = Stub()
    threading.Thread(target=stub.serve_forever, daemon=True).start()
    variables = {
        "DEPUTY_MODEL": "openai/stub",
        "DEPUTY_TOKEN_BUDGET": str(args.limit),
        "OPENAI_BASE_URL": f"http://127.0.0.1:{stub.server_port}/v1",
    }
    with tempfile.TemporaryDirectory() as scratch:
        shell = Shell(args.deputy.resolve(), Path(scratch), variables)
        origin = shell.folder / "origin.git"
        make_origin(shell, origin)
        clones = [
            shell.clone(origin, f"runner-{number}") for number in range(args.clones)
        ]
        start = time.perf_counter()
        killed = race(clones, args.kills, random.Random(args.seed))
        elapsed = time.perf_counter() - start

        auditor = shell.clone(origin, "auditor")
        print(auditor.deputy(["ledger", "verify"]), end="")
        budget = json.loads(auditor.deputy(["budget", "--json"]))
        lines = auditor.deputy(["ledger", "--json"]).splitlines()

    actions = Counter(json.loads(line)["action"] for line in lines)
    billed, counted = sum(stub.bills), budget["spent"] + budget["reserved"]
    print(f"{args.clones} clones, {killed} killed: {dict(actions)}")
    print(
        f"limit {args.limit}, billed {billed}, spent {budget['spent']} + {budget['reserved']} held"
    )
    print(
        f"{len(lines)} events in {elapsed:.1f} s: {len(lines) / elapsed:.1f} a second"
    )
    if (
        not 0 < billed <= counted <= args.limit
        or actions["verdict"] < args.clones - killed
    ):
        raise SystemExit("a promise was broken")


if __name__ == "__main__":
    main()
