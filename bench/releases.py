"""Fetches published releases and commits them, for the benchmarks that seed faults in them."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

IGNORED = "__pycache__/\n.pytest_cache/\ntarget/\nCargo.lock\nnode_modules/\n.local/\n"
ENVIRONMENT = os.environ | {
    "GIT_AUTHOR_NAME": "developer",
    "GIT_AUTHOR_EMAIL": "developer@example.com",
    "GIT_COMMITTER_NAME": "developer",
    "GIT_COMMITTER_EMAIL": "developer@example.com",
    "DEPUTY_IDENTITY": "deputy",
    "DEPUTY_MODEL": "none",
    # Seeded edits often keep a file's size and second, which fools Python's cache.
    "PYTHONDONTWRITEBYTECODE": "1",
}


def run(folder: Path, *argv: str) -> str:
    """Runs a command that must succeed, and returns its output."""
    done = subprocess.run(
        argv, cwd=folder, env=ENVIRONMENT, capture_output=True, text=True, check=False
    )
    if done.returncode:
        raise RuntimeError(f"{argv} failed:\n{done.stdout}{done.stderr}")
    return done.stdout.strip()


def commit(repo: Path, subject: str) -> str:
    run(repo, "git", "add", "--all")
    run(repo, "git", "commit", "--quiet", "--message", subject)
    return run(repo, "git", "rev-parse", "HEAD")


def fetch(language: str, name: str, version: str, scratch: Path) -> Path:
    """Unpacks a crate, a source distribution or else an npm package, and returns its folder."""
    if language == "rust":
        run(scratch, "cargo", "info", f"{name}@{version}")
        home = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo"))
        shutil.copy(
            next(home.glob(f"registry/cache/*/{name}-{version}.crate")), scratch
        )
    elif language == "python":
        pip = [sys.executable, "-m", "pip", "download", "--no-deps"]
        run(scratch, *pip, "--no-binary", name, f"{name}=={version}")
    else:
        run(scratch, "npm", "pack", f"{name}@{version}")
    run(scratch, "tar", "-xf", str(next(scratch.iterdir())))
    return next(path for path in scratch.iterdir() if path.is_dir())
