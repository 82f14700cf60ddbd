"""The repositories that the ledger's benchmarks run in."""

import os
import subprocess
import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path

# No signature explains this log, so a model is asked if there is one.
LOG = "the gauge reads 7 and the step gave up\n"
TRIAGE = ["triage", "--no-trials", "--log", "build.log"]


@dataclass(frozen=True)
class Shell:
    """Runs git and deputy in one folder, as a CI runner would."""

    binary: Path
    folder: Path
    variables: dict[str, str] = field(default_factory=dict)

    @property
    def env(self) -> dict[str, str]:
        return {
            "PATH": os.environ["PATH"],
            "CI": "true",
            "DEPUTY_IDENTITY": "deputy-bot",
            "DEPUTY_MODEL": "none",
            **self.variables,
        }

    def run(self, *command: str | Path) -> str:
        done = subprocess.run(
            command,
            cwd=self.folder,
            env=self.env,
            text=True,
            capture_output=True,
            check=False,
        )
        if done.returncode:
            raise SystemExit(f"{command} failed:\n{done.stdout}{done.stderr}")
        return done.stdout

    def git(self, *args: str | Path) -> str:
        return self.run(
            "git", "-c", "user.name=maintainer", "-c", "user.email=m@example.com", *args
        )

    def deputy(self, args: list[str]) -> str:
        return self.run(self.binary, *args)

    def clone(self, origin: Path, name: str) -> "Shell":
        self.git("clone", "-q", "--depth=1", origin.as_uri(), name)
        return replace(self, folder=self.folder / name)


def make_origin(shell: Shell, origin: Path) -> None:
    """Makes a bare repository whose one commit holds a failed build's log."""
    with tempfile.TemporaryDirectory() as folder:
        seed = replace(shell, folder=Path(folder))
        (seed.folder / "build.log").write_text(LOG)
        seed.git("init", "-q", "-b", "main")
        seed.git("add", ".")
        seed.git("commit", "-qm", "Start")
        seed.git("clone", "-q", "--bare", ".", origin)
