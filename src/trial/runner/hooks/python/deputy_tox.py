"""A tox plugin. It lets tox run without a network, and hands the other hooks on to its commands."""

from __future__ import annotations

import os
from contextlib import suppress
from typing import Any

HERE = os.path.dirname(os.path.abspath(__file__))

with suppress(ImportError):  # Before version 4, tox has other hooks and is left alone.
    from tox.plugin import impl
    from tox.tox_env.python.runner import PythonRun

    # To install an sdist, pip would download its build requirements. tox builds a wheel in an
    # environment that it keeps.
    PythonRun.default_pkg_type = "wheel"  # type: ignore[assignment,method-assign]

    existed: dict[str, bool] = {}

    @impl
    def tox_on_install(tox_env: Any, of_type: str) -> None:
        """Installs only the project into an environment that has its dependencies.

        A trial lacks pip's index settings, at which tox would throw the environment away.
        """
        if existed.setdefault(tox_env.name, has_dependencies(tox_env)):
            vars(tox_env.installer).pop("install", None)
            if of_type != "package":
                tox_env.installer.install = lambda *_: None

    @impl
    def tox_before_run_commands(tox_env: Any) -> None:
        variables = tox_env.environment_variables
        paths = [HERE, variables.get("PYTHONPATH")]
        variables["PYTHONPATH"] = os.pathsep.join(filter(None, paths))


def has_dependencies(tox_env: Any) -> bool:
    """Whether the environment is older than this trial."""
    made = os.path.join(tox_env.env_dir, "pyvenv.cfg")
    return os.path.getmtime(made) < os.path.getmtime(__file__)
