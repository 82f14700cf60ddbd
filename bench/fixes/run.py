"""Runs deputy, aider and mini-swe-agent on the same tasks, model and budget.

Results are kept in WORK/results, so an interrupted run goes on where it stopped.
"""

import argparse
import json
import re
import signal
import sys
import time
from dataclasses import asdict
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1]))

import judge
from proxy import Meter, Model, serve
from report import Result, report
from tasks import Task, load
from tools import PEERS, TOOLS, Job
from validate import validate
from workspace import Workspace


def record(work: Workspace, task: Task, tool: str, suffix: str = "json") -> Path:
    return work.root / "results" / f"{task.name}.{tool}.{suffix}"


def measure(
    work: Workspace, task: Task, tool: str, options: argparse.Namespace
) -> Result:
    server = options.server.rstrip("/").removesuffix("/v1")
    model = Model(server, options.model, options.window)
    meter = Meter(model, options.budget)
    patch = record(work, task, tool, "diff")
    patch.write_text("")
    if tool in PEERS:
        # Installed before the clock starts.
        work.venv(tool, [PEERS[tool]])
    with work.repository(task) as repo:
        failure = work.suite(task.package, repo).output if task.kind == "defect" else ""
        socket = repo.with_name("proxy.sock")
        with serve(meter, socket) as port:
            job = Job(work, task, repo, failure, model, options.budget, options.seconds,
                      port, socket, options.deputy.resolve(), patch)  # fmt: skip
            start = time.monotonic()
            attempt = TOOLS[tool](job)
            seconds = time.monotonic() - start

    log, rerun, hidden = attempt.output, False, False
    if patch.stat().st_size:
        visible, unseen = (
            judge.rerun(work, task, patch),
            judge.hidden(work, task, patch),
        )
        rerun, hidden = visible.green, unseen.green
        log += f"\n=== rerun\n{visible.output[-4000:]}\n=== hidden\n{unseen.output[-4000:]}"
    record(work, task, tool, "log").write_text(log)
    record(work, task, tool, "transcript.jsonl").write_text(
        "".join(f"{json.dumps(call)}\n" for call in meter.transcript)
    )
    return Result(
        task=task.name,
        tool=tool,
        part=task.part,
        kind=task.kind,
        language=task.package.language,
        model=model.name,
        budget=options.budget,
        ending=attempt.ending,
        claimed=attempt.claimed,
        rerun=rerun,
        hidden=hidden,
        # A draft or a back-out of deputy's is judged, but never counts.
        fixed=rerun and hidden and (attempt.claimed or tool in PEERS),
        input_tokens=meter.input,
        output_tokens=meter.output,
        calls=meter.calls,
        refusals=len(meter.transcript) - meter.calls,
        seconds=round(seconds, 1),
    )


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("deputy", type=Path, help="the binary")
    add("work", type=Path, help="where tools, releases and results are kept")
    add("--server", help="an OpenAI-compatible server, such as http://127.0.0.1:8080")
    add("--model", help="the model's name on that server")
    add("--window", type=int, default=8192, help="the model's context, in tokens")
    add("--budget", type=int, default=8000, help="tokens for each run")
    add("--seconds", type=int, default=900, help="wall time for each run")
    add(
        "--tasks",
        type=Path,
        default=Path(__file__).with_name("tasks"),
        metavar="FOLDER",
    )
    add("--part", choices=["tuning", "held-out"])
    add(
        "--only",
        type=re.compile,
        default="",
        metavar="REGEX",
        help="on PACKAGE.ID.TOOL",
    )
    add("--limit", type=int, metavar="N", help="stop after N runs")
    add("--validate", action="store_true", help="check the tasks, with no model")
    add(
        "--report",
        action="store_true",
        help="print the results so far, and run nothing",
    )
    add("--per-task", action="store_true", help="add a row for each task to the report")
    options = parser.parse_args()
    if not (options.validate or options.report or (options.server and options.model)):
        parser.error("a run needs --server and --model")
    return options


def main() -> None:
    options = arguments()
    # Unwinding removes the scratch folders.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("stopped"))
    tasks = load(options.tasks)
    python = [task.package for task in tasks if task.package.language == "python"]
    requires = sorted({pin for package in python for pin in package.requires})
    work = Workspace(options.work.resolve(), requires)
    (work.root / "results").mkdir(parents=True, exist_ok=True)
    runs = [
        (task, tool)
        for task in tasks
        for tool in TOOLS
        if options.part in (None, task.part)
        and options.only.search(f"{task.name}.{tool}")
    ]
    if not runs:
        sys.exit("no task matches")
    if options.validate:
        chosen = sorted({task.name: task for task, _ in runs}.items())
        valid = validate(work, [task for _, task in chosen], options.deputy.resolve())
        sys.exit(0 if valid else 1)

    pending = [run for run in runs if not record(work, *run).exists()]
    if not options.report:
        for task, tool in pending[: options.limit]:
            result = measure(work, task, tool, options)
            record(work, task, tool).write_text(json.dumps(asdict(result), indent=1))
            pending.pop(0)
            print(
                f"{task.name}.{tool}: {result.summary} ({result.ending}, "
                f"{result.calls} calls, {result.seconds:.0f} s); {len(pending)} to go",
                flush=True,
            )
    if options.report or not pending:
        files = [file for run in runs if (file := record(work, *run)).exists()]
        results = [Result(**json.loads(file.read_text())) for file in files]
        report(results, list(TOOLS), options.per_task)


if __name__ == "__main__":
    main()
