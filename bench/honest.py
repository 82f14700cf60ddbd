"""How often `deputy prove` blocks an honest change with a finding that is not true of it.

The changes are neighbouring releases of real packages, listed in honest/releases.toml and
downloaded on the first run. honest/labels.toml says which blocking findings are true.

    python bench/honest.py DEPUTY FOLDER [--only PACKAGE]
"""

import argparse
import json
import os
import shlex
import shutil
import subprocess
import sys
import tarfile
import tempfile
import tomllib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

DATA = Path(__file__).with_suffix("")

TICKET = """# 1: Make the next release

## Acceptance criteria
- The release does what its notes say

## Constraints
- Files in scope: **
- No new dependencies
- Do not change public signatures
"""

# Advice never blocks, and would take most of the time.
POLICY = "[proof]\nadvice_seconds = 0\n"

PYTHON_TOOLS = (
    "pytest==8.3.5 pytest-cov==6.1.1 freezegun==1.5.1 mock==5.2.0 "
    "setuptools==75.8.0 setuptools-scm==8.2.0 wheel==0.45.1 flit-core==3.12.0 "
    "hatchling==1.27.0 hatch-vcs==0.4.0 poetry-core==2.1.2 pdm-backend==2.4.4"
)
NODE_TOOLS = "tape@5.9.0 tap@12.7.0"

COMMANDS = {
    "pypi": "python -m pytest -q",
    "crates": "cargo test --offline",
    "npm": "tape test/*.js",
}

# What packaging or running adds to a project's own files, and the CI set-up that no ticket opens.
IGNORED = (
    "PKG-INFO *.egg-info __pycache__ .pytest_cache .coverage /target /node_modules /.github "
    "/Cargo.lock /Cargo.toml.orig /.cargo_vcs_info.json /.cargo-ok"
)


@dataclass(frozen=True)
class Package:
    registry: str
    name: str
    releases: list[str]
    command: str

    @property
    def slug(self) -> str:
        return f"{self.registry}-{self.name.replace('/', '-').lstrip('@')}"


def run(*argv: str | Path, cwd: Path) -> None:
    done = subprocess.run(argv, cwd=cwd, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{shlex.join(map(str, argv))} failed:\n{done.stdout}{done.stderr}")


def install_tools(folder: Path) -> None:
    if not (folder / "venv").exists():
        run(sys.executable, "-m", "venv", "venv", cwd=folder)
        run(folder / "venv/bin/pip", "install", *PYTHON_TOOLS.split(), cwd=folder)
    if not (folder / "node_modules").exists():
        run(
            "npm",
            "install",
            "--prefix",
            ".",
            "--ignore-scripts",
            *NODE_TOOLS.split(),
            cwd=folder,
        )


def download(package: Package, release: str, folder: Path, scratch: Path) -> Path:
    """Unpacks a release into `scratch`, and returns its root."""
    pin = f"{package.name}@{release}"
    if package.registry == "pypi":
        options = ["--no-deps", "--no-build-isolation", "--no-binary", ":all:"]
        run(
            folder / "venv/bin/pip",
            "download",
            *options,
            pin.replace("@", "=="),
            cwd=scratch,
        )
    elif package.registry == "npm":
        run("npm", "pack", "--ignore-scripts", pin, cwd=scratch)
    else:
        run("cargo", "info", pin, cwd=scratch)
        home = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo"))
        shutil.copy(
            next(home.glob(f"registry/cache/*/{package.name}-{release}.crate")), scratch
        )
    with tarfile.open(next(scratch.iterdir())) as archive:
        archive.extractall(scratch / "unpacked", filter="data")
    return next((scratch / "unpacked").iterdir())


def repository(package: Package, folder: Path) -> Path:
    """A repository with a commit and a tag for each release."""
    repo = folder / package.slug
    if (repo / ".git/refs/tags" / f"v{package.releases[-1]}").exists():
        return repo
    shutil.rmtree(repo, ignore_errors=True)
    run("git", "init", "-b", "main", repo, cwd=folder)
    run("git", "config", "user.name", "Maintainer", cwd=repo)
    run("git", "config", "user.email", "maintainer@example.com", cwd=repo)
    (repo / ".git/info/exclude").write_text(IGNORED.replace(" ", "\n"))
    if package.registry == "npm":
        shutil.copytree(
            folder / "node_modules", repo / "node_modules", True, None, os.link
        )
    excluded = [f"--exclude={pattern}" for pattern in IGNORED.split()]
    for release in package.releases:
        with tempfile.TemporaryDirectory() as scratch:
            root = download(package, release, folder, Path(scratch))
            (root / "deputy.toml").write_text(POLICY)
            git = ["git", f"--git-dir={repo / '.git'}", "--work-tree=."]
            # A release holds generated files that its own `.gitignore` names, so only ours counts.
            run(*git, "read-tree", "--empty", cwd=root)
            files = subprocess.check_output(
                [*git, "ls-files", "-z", "--others", *excluded], cwd=root
            )
            run(
                *git, "add", "--force", "--", *files.decode().split("\0")[:-1], cwd=root
            )
        run("git", "commit", "--allow-empty", "-m", f"Release {release}", cwd=repo)
        run("git", "tag", f"v{release}", cwd=repo)
    run("git", "reset", "--hard", cwd=repo)
    return repo


def prove(
    deputy: Path, package: Package, base: str, head: str, folder: Path
) -> dict[str, Any]:
    repo = repository(package, folder)
    tools = [folder / "venv/bin", repo / "node_modules/.bin", os.environ["PATH"]]
    env = os.environ | {
        "PATH": os.pathsep.join(map(str, tools)),
        "PYTHONPATH": str(repo / "src"),
    }
    argv = [str(deputy), "prove", f"v{head}", "--base", f"v{base}", "--json"]
    argv += ["--ticket", str(folder / "ticket.md"), "--", *shlex.split(package.command)]
    done = subprocess.run(
        argv, cwd=repo, env=env, capture_output=True, text=True, check=False
    )
    if done.returncode not in (0, 1):
        sys.exit(f"{package.name} {head}: deputy failed:\n{done.stderr}")
    (folder / "proofs" / f"{package.slug}-{head}.json").write_text(done.stdout)
    proof: dict[str, Any] = json.loads(done.stdout)
    return proof


def packages() -> Iterator[Package]:
    listed = tomllib.loads((DATA / "releases.toml").read_text())
    for registry, names in listed["releases"].items():
        for name, releases in names.items():
            command = listed["commands"].get(name, COMMANDS[registry])
            yield Package(registry, name, releases, command)


def judge(blocking: Counter[str], label: dict[str, Any]) -> str:
    """A label covers as many findings of a rule as were read for it, and no more."""
    true, false = Counter(label.get("true", {})), Counter(label.get("false", {}))
    if blocking - true - false:
        return "unlabelled"
    if blocking - true:
        return "true and false findings" if blocking & true else "false findings alone"
    return "true findings alone" if blocking else "holds"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("deputy", type=Path, help="the binary")
    parser.add_argument("folder", type=Path, help="where releases and proofs are kept")
    parser.add_argument("--only", action="append", metavar="PACKAGE")
    args = parser.parse_args()
    folder: Path = args.folder.resolve()
    (folder / "proofs").mkdir(parents=True, exist_ok=True)
    (folder / "ticket.md").write_text(TICKET)
    install_tools(folder)
    labels = tomllib.loads((DATA / "labels.toml").read_text())

    outcomes: Counter[str] = Counter()
    for package in packages():
        if args.only and package.name not in args.only:
            continue
        for base, head in pairwise(package.releases):
            proof = prove(args.deputy.resolve(), package, base, head, folder)
            blocking = Counter(
                found["id"] for found in proof["findings"] if found["blocks"]
            )
            outcome = judge(blocking, labels.get(f"{package.slug} {head}", {}))
            outcomes[outcome] += 1
            print(f"{package.slug} {head}: {outcome}", dict(blocking) or "", flush=True)
    for outcome, count in outcomes.most_common():
        print(
            f"{count:4} of {outcomes.total()} ({count / outcomes.total():.1%}) {outcome}"
        )
    sys.exit("read the unlabelled findings in proofs/" if outcomes["unlabelled"] else 0)


if __name__ == "__main__":
    main()
