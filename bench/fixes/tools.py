"""How each tool is set up and run on a task."""

import json
import re
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from proxy import Model
from releases import run
from tasks import Task
from workspace import Workspace, limited

PEERS = {"aider": "aider-chat==0.86.2", "mini": "mini-swe-agent==2.4.6"}
BRIDGE = Path(__file__).resolve().with_name("bridge.py")
DIFF = ["diff", "--binary", "--no-renames", "--no-ext-diff", "--no-color"]
LOG_TAIL = 2000
"""Characters of the failing output that a peer is given."""
FEEDBACK_TAIL = 1000
"""The same after an edit of aider's, which puts the output into its prompt twice."""
SHORT_REPLY = 1024
"""Tokens for a command or an edit, so that a reply that rambles does not spend the budget."""
WHOLE_FORMAT = 700
"""About the tokens of aider's instructions for whole-file edits."""


@dataclass(frozen=True)
class Job:
    work: Workspace
    task: Task
    repo: Path
    failure: str
    """The output of the red suite, for a defect."""
    model: Model
    budget: int
    seconds: int
    port: int
    socket: Path
    deputy: Path
    patch: Path
    """Where the tool's change is to be written."""

    def file(self, name: str, text: str) -> Path:
        """Writes an input beside the repository."""
        path = self.repo.with_name("inputs") / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
        return path

    @property
    def endpoint(self) -> dict[str, str]:
        url = f"http://127.0.0.1:{self.port}/v1"
        return {"OPENAI_BASE_URL": url, "OPENAI_API_BASE": url}


@dataclass(frozen=True)
class Attempt:
    claimed: bool
    ending: str
    output: str


def deputy(job: Job) -> Attempt:
    task, package = job.task, job.task.package
    if task.kind == "defect":
        argv = ["triage", "--log", str(job.file("build.log", job.failure))]
        argv += [f"--scope={glob}" for glob in package.source]
    else:
        argv = ["work", str(job.file("ticket.md", task.text))]
    settings = {
        "DEPUTY_IDENTITY": "deputy",
        "DEPUTY_MODEL": f"openai/{job.model.name}",
        "DEPUTY_TOKEN_BUDGET": str(job.budget),
    }
    done = subprocess.run(
        limited(job.seconds, [job.deputy, *argv, "--json", "--", *package.argv]),
        cwd=job.repo,
        env=job.work.environment(package, job.repo) | job.endpoint | settings,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
    output = done.stderr + done.stdout
    if done.returncode == 124:
        return Attempt(False, "out of time", output)
    if not done.stdout.strip():
        return Attempt(False, f"exit {done.returncode}", output)
    said = json.loads(done.stdout)
    if task.kind == "defect":
        fix = said.get("fix") or {}
        ending, branch = fix.get("kind", "no fix"), fix.get("branch")
    else:
        ending, branch = said.get("outcome", "refused"), said.get("branch")
    if branch:
        run(job.repo, "git", *DIFF, f"--output={job.patch}", "main", branch)
    return Attempt(ending in ("repair", "ready"), ending, output)


def brief(job: Job) -> str:
    """What a peer is told. Unlike deputy, it learns which file holds the defect."""
    task, command = job.task, job.task.package.command
    if task.kind == "ticket":
        return (
            f"{task.text.strip()}\n\nImplement this ticket in {task.path}. "
            f"New tests are optional. `{command}` must still pass."
        )
    tail = re.sub(r"\x1b\[[\d;]*m", "", job.failure).strip()
    if len(tail) > LOG_TAIL:
        tail = tail[-LOG_TAIL:].split("\n", 1)[-1]
    return (
        f"`{command}` fails:\n\n{tail}\n\n"
        f"The bug is in {task.path}. Fix it there, and leave the tests as they are."
    )


def peer(job: Job, name: str, argv: list[str], variables: dict[str, str]) -> Attempt:
    """Runs a peer in the sandbox. Whatever it leaves in the tree is its answer."""
    package, repo = job.task.package, job.repo
    venv = job.work.venv(name, [PEERS[name]])
    # The peer can write to `.git`, so the change is read with a copy made beforehand.
    git = shutil.copytree(repo / ".git", repo.with_name("git"))
    # Isolated, so that the package under test cannot stand in for one that the peer imports.
    python: list[str | Path] = [venv / "bin/python", "-I"]
    common = {
        "OPENAI_API_KEY": "unused",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "HF_HUB_OFFLINE": "1",
        "DO_NOT_TRACK": "1",
        "PYTEST_ADDOPTS": "--color=no --tb=short",
    }
    outcome = job.work.confined(
        package,
        repo,
        [*python, BRIDGE, job.socket, str(job.port), *python, *argv],
        job.seconds,
        [venv, BRIDGE, job.socket, repo.with_name("inputs")],
        job.endpoint | common | variables,
    )
    snapshot = ["git", f"--git-dir={git}", f"--work-tree={repo}"]
    run(repo, *snapshot, "add", "--all")
    run(repo, *snapshot, *DIFF, "--cached", f"--output={job.patch}")
    claimed = job.patch.stat().st_size > 0 and job.work.suite(package, repo).green
    ending = "out of time" if outcome.timed_out else f"exit {outcome.status}"
    return Attempt(claimed, ending, outcome.output)


def aider(job: Job) -> Attempt:
    task, message, model = job.task, brief(job), f"openai/{job.model.name}"
    size = job.model.tokens((job.repo / task.path).read_text())
    # Small models do best with whole files, but the file must then fit twice.
    needed = WHOLE_FORMAT + job.model.tokens(message) + 2 * size
    whole = needed < min(job.budget, job.model.window)
    settings = {
        "name": model,
        "edit_format": "whole" if whole else "diff",
        "extra_params": {"max_tokens": SHORT_REPLY + (size if whole else 0)},
    }
    metadata = {
        "max_input_tokens": job.model.window,
        "max_output_tokens": job.model.window,
        "litellm_provider": "openai",
        "mode": "chat",
    }
    test = f"set -o pipefail\n{task.package.command} 2>&1 | tail -c {FEEDBACK_TAIL}\n"
    options = {
        "model": model,
        "model-settings-file": job.file("settings.yml", json.dumps([settings])),
        "model-metadata-file": job.file("model.json", json.dumps({model: metadata})),
        "message-file": job.file("message.md", message),
        "test-cmd": f"bash {job.file('test.sh', test)}",
        "timeout": job.seconds,
        # These would spend the budget on other files, a map and summaries of the chat.
        "aiderignore": job.file("ignore", f"*\n!/{task.path}\n"),
        "map-tokens": 0,
        "max-chat-history-tokens": job.model.window,
    }
    flags = (
        "--yes-always --auto-test --no-auto-commits --no-dirty-commits --no-gitignore "
        "--no-stream --no-pretty --no-fancy-input --no-suggest-shell-commands "
        "--no-analytics --no-check-update --no-show-release-notes --no-detect-urls "
        "--no-show-model-warnings --disable-playwright"
    )
    argv = [f"--{option}={value}" for option, value in options.items()]
    return peer(job, "aider", ["-m", "aider", *argv, *flags.split(), task.path], {})


def mini(job: Job) -> Attempt:
    limits = {"max_tokens": SHORT_REPLY, "timeout": job.seconds}
    # A small model often mislabels its block or writes several, which would cost it a turn.
    first_block = r"\A.*?```(?:mswea_bash_command|bash|sh)\s*\n(.*?)\n```"
    model = {"model_kwargs": limits, "action_regex": first_block}
    settings = job.file("mini.yaml", json.dumps({"model": model}))
    argv = ["-m", "minisweagent.run.mini", "--yolo", "--exit-immediately"]
    argv += [f"--model=openai/{job.model.name}", "--model-class=litellm_textbased"]
    argv += ["--config=mini_textbased.yaml", f"--config={settings}"]
    variables = {
        "MSWEA_CONFIGURED": "1",
        "MSWEA_COST_TRACKING": "ignore_errors",
        "MSWEA_MODEL_RETRY_STOP_AFTER_ATTEMPT": "1",
        "TYPER_STANDARD_TRACEBACK": "1",
    }
    return peer(job, "mini", [*argv, f"--task={brief(job)}"], variables)


TOOLS: dict[str, Callable[[Job], Attempt]] = {
    "deputy": deputy,
    "aider": aider,
    "mini": mini,
}
