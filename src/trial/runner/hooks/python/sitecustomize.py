"""Runs at the start of each Python process, and hooks unittest if that is ever imported."""

from __future__ import annotations

import os
import sys
from importlib.machinery import PathFinder

import deputy_installed

TYPE_CHECKING = False  # Importing typing would slow the start of every process.
if TYPE_CHECKING:
    from typing import Any


class UnittestFinder:
    """Waits for the import, so that processes which run no tests pay nothing."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        spec: Any = PathFinder.find_spec(name, path) if name == "unittest" else None
        if spec is not None:
            load = spec.loader.exec_module

            def load_and_hook(module: Any) -> None:
                load(module)
                sys.path.append(HERE)  # The program may have rewritten the path since.
                try:
                    import deputy_unittest
                finally:
                    sys.path.pop()
                deputy_unittest.install()

            spec.loader.exec_module = load_and_hook
        return spec


def run_shadowed_module() -> None:
    """Python loads only the first sitecustomize on the path; the project may need its own."""
    others = [entry for entry in sys.path if os.path.abspath(entry) != HERE]
    spec = PathFinder.find_spec("sitecustomize", others)
    if (
        spec is not None
        and spec.loader is not None
        and not hasattr(sys, "deputy_chained")
    ):
        from importlib.util import module_from_spec

        vars(sys)["deputy_chained"] = True
        module = sys.modules["sitecustomize"] = module_from_spec(spec)
        spec.loader.exec_module(module)


HERE = os.path.dirname(os.path.abspath(__file__))
if "DEPUTY_IN_TEST" not in os.environ:
    sys.meta_path.insert(0, UnittestFinder())
run_shadowed_module()
deputy_installed.install(HERE)
