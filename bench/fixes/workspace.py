"""What is installed in WORK, the repositories made from it, and the sandbox that they run in."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from releases import ENVIRONMENT, IGNORED, commit, fetch, run
from tasks import Package, Task

PYTEST = "pytest==8.3.5"
SYSTEM = ["/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc"]
RUSTUP = Path(os.environ.get("RUSTUP_HOME", Path.home() / ".rustup"))
SUITE_SECONDS = 60


@dataclass(frozen=True)
class Outcome:
    status: int
    output: str

    @property
    def green(self) -> bool:
        return self.status == 0

    @property
    def timed_out(self) -> bool:
        return self.status == 124


def limited(seconds: int, argv: Sequence[str | Path]) -> list[str]:
    return ["timeout", "--kill-after=10", str(seconds), *map(str, argv)]


def programs() -> list[Path]:
    """The folders of the toolchains. The rest of the caller's PATH must not sway a result."""
    found = (shutil.which(name) for name in ("cargo", "node"))
    return [Path(program).parent for program in found if program]


@dataclass(frozen=True)
class Workspace:
    root: Path
    requires: list[str]
    """What the Python packages' suites need. They share one environment."""

    def venv(self, name: str, requirements: Sequence[str]) -> Path:
        """An environment with these pins, which may be a link to one made earlier."""
        folder = (self.root / name).resolve()
        installed = {
            info.stem.lower().replace("_", "-")
            for info in folder.glob("lib/*/site-packages/*.dist-info")
        }
        wanted = {
            pin.lower().replace("==", "-").replace("_", "-") for pin in requirements
        }
        if not wanted <= installed:
            run(self.root, sys.executable, "-m", "venv", str(folder))
            run(folder, "bin/python", "-m", "pip", "install", *requirements)
        return folder

    def cargo_home(self, package: Package) -> Path:
        """Each crate has its own, since the user's holds the crate as it was published."""
        return self.root / "cargo" / package.name

    def release(self, package: Package) -> Path:
        """The package as published, with its dependencies and its compiled output."""
        if package.language == "python":
            self.venv("venv", [PYTEST, *self.requires])
        folder = self.root / "releases" / package.name
        stamp = folder.with_name(f"{folder.name}.ready")
        if stamp.exists() and stamp.read_text() == repr(package):
            return folder
        stamp.unlink(missing_ok=True)
        shutil.rmtree(folder, ignore_errors=True)
        with tempfile.TemporaryDirectory() as scratch:
            name, version = package.name, package.version
            shutil.copytree(
                fetch(package.language, name, version, Path(scratch)), folder
            )
        run(folder, "rm", "-rf", "--", *package.remove)
        (folder / ".gitignore").write_text(
            f"{IGNORED}.hypothesis/\n.coverage\n.aider*\n"
        )
        if package.language == "rust":
            run(
                folder,
                "env",
                f"CARGO_HOME={self.cargo_home(package)}",
                "cargo",
                "fetch",
            )
        elif package.language == "node":
            install_modules(package, folder)
        outcome = self.confined(package, folder, package.argv, seconds=600)
        if not outcome.green:
            raise ValueError(f"{package.name} is red as published:\n{outcome.output}")
        stamp.write_text(repr(package))
        return folder

    @contextmanager
    def copy(self, package: Package) -> Iterator[Path]:
        """A copy of the release, in a scratch folder that the caller may use too."""
        with tempfile.TemporaryDirectory(prefix="fixes-") as scratch:
            repo = Path(scratch).resolve() / "repo"
            # Files keep their times, so that Cargo rebuilds only what is then changed.
            run(self.root, "cp", "-a", str(self.release(package)), str(repo))
            yield repo

    @contextmanager
    def repository(self, task: Task) -> Iterator[Path]:
        """Where a task starts: one commit, so that there is nothing to back out."""
        with self.copy(task.package) as repo:
            if task.kind == "defect":
                task.edit(repo)
            run(repo, "git", "init", "--quiet", "--initial-branch=main")
            commit(repo, f"Import {task.package.name}")
            yield repo

    def environment(self, package: Package, repo: Path) -> dict[str, str]:
        path = [self.root / "venv/bin", repo / "node_modules/.bin", *programs()]
        identity = {k: v for k, v in ENVIRONMENT.items() if k.endswith(("_NAME", "_EMAIL"))
                    and k.startswith("GIT_")}  # fmt: skip
        shared = identity | {
            "PATH": os.pathsep.join([*map(str, path), "/usr/bin", "/bin"]),
            "HOME": str(repo.parent),
            "LANG": "C.UTF-8",
            "PYTHONDONTWRITEBYTECODE": "1",
        }
        if package.language == "python":
            return shared | {"PYTHONPATH": f"{repo}{os.pathsep}{repo / 'src'}"}
        if package.language == "rust":
            return shared | {
                "CARGO_HOME": str(self.cargo_home(package)),
                "CARGO_NET_OFFLINE": "true",
                "RUSTUP_HOME": str(RUSTUP),
            }
        return shared

    def confined(
        self,
        package: Package,
        repo: Path,
        argv: Sequence[str | Path],
        seconds: int = SUITE_SECONDS,
        shown: Sequence[Path] = (),
        variables: Mapping[str, str] | None = None,
    ) -> Outcome:
        """Runs with no network, sees only toolchains and `shown`, and can change only `repo`."""
        venv = self.root / "venv"
        readable = [*map(Path, SYSTEM), *programs(), RUSTUP, self.cargo_home(package)]
        readable += [venv, *shown]
        readable += [
            python.resolve().parents[1]
            for folder in (venv, *shown)
            if (python := folder / "bin/python").exists()
        ]
        bwrap = ["bwrap", "--unshare-all", "--die-with-parent", "--new-session"]
        bwrap += ["--cap-drop", "ALL", "--proc", "/proc", "--dev", "/dev"]
        bwrap += ["--tmpfs", "/tmp"]
        for path in map(str, readable):
            bwrap += ["--ro-bind-try", path, path]
        bwrap += ["--bind", str(repo), str(repo), "--chdir", str(repo)]
        # A model's endless loop often allocates or prints as it goes.
        bounds = ["prlimit", f"--data={4 << 30}", f"--fsize={256 << 20}"]
        with tempfile.TemporaryFile("w+", errors="replace") as output:
            status = subprocess.call(
                limited(seconds, [*bounds, *bwrap, *argv]),
                env={**self.environment(package, repo), **(variables or {})},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
            )
            output.seek(0)
            return Outcome(status, output.read())

    def suite(self, package: Package, repo: Path) -> Outcome:
        return self.confined(package, repo, package.argv)


def install_modules(package: Package, folder: Path) -> None:
    """Installs what the suite needs, and not the linters among the development dependencies."""
    manifest = json.loads((folder / "package.json").read_text())
    needs = [f"{name}@{pin}" for name, pin in manifest.get("dependencies", {}).items()]
    if needs := needs + package.requires:
        with tempfile.TemporaryDirectory() as scratch:
            npm = ["npm", "install", "--prefix", ".", "--ignore-scripts", "--no-audit"]
            run(Path(scratch), *npm, *needs)
            shutil.move(Path(scratch) / "node_modules", folder)
