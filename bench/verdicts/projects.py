"""The real projects in which red builds are seeded, and how to fetch and run them."""

import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from releases import ENVIRONMENT, IGNORED, commit, fetch, run


@dataclass(frozen=True)
class Project:
    name: str
    version: str
    language: str
    command: str
    source: str
    seeded_test: str
    """Where a seeded test goes."""
    package: str = ""
    """For Go: the import path."""


PROJECTS = [
    Project("toolz", "1.0.0", "python", "python -m pytest -q toolz/tests", "toolz/itertoolz.py",
            "toolz/tests/test_seeded.py"),
    Project("sqlparse", "0.5.3", "python", "python -m pytest tests", "sqlparse/sql.py",
            "tests/test_seeded.py"),
    Project("strsim", "0.11.1", "rust", "cargo test --offline --tests", "src/lib.rs",
            "tests/seeded.rs"),
    Project("heck", "0.5.0", "rust", "cargo test --offline --tests", "src/lib.rs",
            "tests/seeded.rs"),
    Project("process-warning", "5.0.0", "node", "node --test test/", "index.js",
            "test/seeded.test.js"),
    Project("minimist", "1.2.8", "tape", "node_modules/.bin/tape test/*.js", "index.js",
            "test/seeded.js"),
    Project("go-humanize", "1.0.0-3", "go", "go test -count=1 -vet=off .", "number.go",
            "seeded_test.go", "github.com/dustin/go-humanize"),
    Project("go-version", "1.3.0-1", "go", "go test -count=1 ./...", "version.go",
            "seeded_test.go", "github.com/hashicorp/go-version"),
]  # fmt: skip


def build(project: Project, repo: Path) -> subprocess.CompletedProcess[str]:
    """Runs the project's suite as CI would. A hang ends with status 124."""
    return subprocess.run(
        ["timeout", "120", *project.command.split()],
        cwd=repo,
        env=ENVIRONMENT,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        check=False,
    )


def download(project: Project, scratch: Path) -> Path:
    """Fetches the pinned release with its ecosystem's own client, and returns its folder."""
    name, version = project.name, project.version
    if project.language == "go":
        owner = project.package.split("/")[1]
        run(
            scratch,
            "apt-get",
            "download",
            f"golang-github-{owner}-{name}-dev={version}",
        )
        run(scratch, "dpkg", "--extract", str(next(scratch.glob("*.deb"))), ".")
        return scratch / "usr/share/gocode/src" / project.package
    return fetch(project.language, name, version, scratch)


def repository(project: Project, work: Path) -> Path:
    """A repository whose tag `release` is the project as published."""
    repo = work / project.name
    if (repo / ".git/refs/tags/release").exists():
        return repo
    shutil.rmtree(repo, ignore_errors=True)
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copytree(download(project, Path(scratch)), repo)
    (repo / ".gitignore").write_text(IGNORED)
    if project.language == "go" and not (repo / "go.mod").exists():
        (repo / "go.mod").write_text(f"module {project.package}\n\ngo 1.16\n")
    if project.language == "tape":
        # The other development dependencies are linters, which the suite does not need.
        (repo / "package.json").write_text('{"private": true}\n')
        run(repo, "npm", "install", "--no-package-lock", "tape@5.9.0")
    run(repo, "git", "init", "--quiet", "--initial-branch=main")
    commit(repo, f"Import {project.name} {project.version}")
    if (outcome := build(project, repo)).returncode:
        raise RuntimeError(f"{project.name} is red as published:\n{outcome.stdout}")
    run(repo, "git", "tag", "release")
    return repo
