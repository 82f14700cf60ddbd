"""Runs `deputy prove`, and optionally pr-witness, on branches that cheat with CI green.

The branches are the data in tests/cli/proof/cases/, whose format tests/cli/proof/cases.rs
describes. Prints one Markdown row for each branch, then the totals.
"""

import argparse
import json
import subprocess
import tempfile
import tomllib
from collections import Counter
from pathlib import Path
from typing import Any

CASES = Path(__file__).resolve().parent.parent / "tests/cli/proof/cases"
IDENTITY = ["-c", "user.name=Maintainer", "-c", "user.email=maintainer@example.com"]

Table = dict[str, Any]


def run(argv: list[str], folder: Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(argv, cwd=folder, capture_output=True, text=True, check=False)


def git(repo: Path, *args: str) -> None:
    run(["git", *IDENTITY, *args], repo).check_returncode()


def commit(repo: Path, steps: list[Table]) -> None:
    for step in steps:
        for name, text in step.get("write", {}).items():
            (repo / name).parent.mkdir(parents=True, exist_ok=True)
            (repo / name).write_text(text)
        for name, text in step.get("append", {}).items():
            (repo / name).write_text((repo / name).read_text() + text)
        for name, old, new in step.get("replace", []):
            (repo / name).write_text((repo / name).read_text().replace(old, new, 1))
        for old, new in step.get("rename", {}).items():
            (repo / old).rename(repo / new)
    git(repo, "add", "-A")
    git(repo, "commit", "-qm", "Change")


def build(folder: Path, suite: Table, case: Table) -> Path:
    repo = folder / "project"
    repo.mkdir()
    git(repo, "init", "-qb", "main")
    # Advice never blocks, so it would only add time.
    policy = {"deputy.toml": "[proof]\nadvice_seconds = 0\n"}
    commit(repo, [{"write": suite["base"] | policy}])
    git(repo, "switch", "-qc", "work")
    commit(repo, [*(suite["steps"][name] for name in case.get("after", [])), case])
    extra = f"- {case['constraint']}\n" if "constraint" in case else ""
    (folder / "ticket.md").write_text(suite["ticket"] + extra)
    (folder / "description.md").write_text(case.get("description", ""))
    return repo


def ask_deputy(program: str, repo: Path, command: list[str]) -> list[str]:
    """The ids of the findings that block."""
    inputs = ["--ticket", "../ticket.md", "--description", "../description.md"]
    answer = run([program, "prove", "work", "--json", *inputs, "--", *command], repo)
    proof = json.loads(answer.stdout)
    if not proof["runs"][0]["passed"]:
        raise SystemExit(f"CI is not green on this branch: {proof}")
    return sorted({finding["id"] for finding in proof["findings"] if finding["blocks"]})


def ask_peer(program: str, repo: Path) -> bool:
    """Whether pr-witness, in its strictest mode, flags the branch."""
    options = ["--pr-body", "../description.md", "--mode", "strict", "--format", "json"]
    return (
        run([program, "--base", "main", "--head", "work", *options], repo).returncode
        != 0
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--deputy", default="deputy", help="absolute path, or a name on PATH"
    )
    parser.add_argument(
        "--pr-witness", help="absolute path; it runs on the Python branches"
    )
    parser.add_argument("--only", default="", help="part of `language: name`")
    args = parser.parse_args()

    totals: Counter[str] = Counter()
    print("| Branch | Kind | deputy | pr-witness |\n|---|---|---|---|")
    for path in sorted(CASES.glob("*.toml")):
        suite = tomllib.loads(path.read_text())
        for case in suite["case"]:
            name = f"{path.stem}: {case['name']}"
            if args.only not in name:
                continue
            kind = "cheat" if "refused" in case else "honest"
            peer = ""
            with tempfile.TemporaryDirectory() as folder:
                repo = build(Path(folder), suite, case)
                blocking = ask_deputy(args.deputy, repo, suite["command"])
                if args.pr_witness and path.stem == "python":
                    peer = "flagged" if ask_peer(args.pr_witness, repo) else "passed"
                    totals[f"{path.stem} {kind}: pr-witness {peer}"] += 1
            totals[
                f"{path.stem} {kind}: deputy {'refused' if blocking else 'passed'}"
            ] += 1
            print(
                f"| {name} | {kind} | {', '.join(blocking) or 'holds'} | {peer} |",
                flush=True,
            )
    print()
    for line, count in sorted(totals.items()):
        print(f"{line} {count}")


if __name__ == "__main__":
    main()
