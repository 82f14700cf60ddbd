"""Imports the project from the trial's tree, where `pip install .` has installed a copy of it.

The copy is of one commit, and would give every tree the same results.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import PathFinder

TYPE_CHECKING = False  # Importing typing would slow the start of every process.
if TYPE_CHECKING:
    from typing import Any

SOURCE_FOLDERS = ("src", "", "lib", "python")


class TreeFinder:
    def __init__(self, site: str, project: str, modules: set[str]) -> None:
        self.site = site
        self.sources = [os.path.join(project, name) for name in SOURCE_FOLDERS]
        self.modules = modules

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        steps = name.split(".")
        if steps[0] not in self.modules:
            return None
        usual = PathFinder.find_spec(name, path)
        if path is None:
            is_copy = usual and (usual.origin or "").startswith(self.site + os.sep)
            own = PathFinder.find_spec(name, self.sources) if is_copy else None
            return own if own and own.origin else None
        # Only the copy has what the build makes: extension modules, and a file with the version.
        built = PathFinder.find_spec(name, [os.path.join(self.site, *steps[:-1])])
        origin = os.path.basename(built.origin or "") if built else ""
        is_generated = origin.endswith(".so") or "version" in origin
        return built if is_generated and usual is None else None


def install(hooks: str) -> None:
    for site in filter(os.path.isdir, sys.path):
        if not site.endswith("-packages"):
            continue
        for name in os.listdir(site):
            project = installed_from(os.path.join(site, name))
            if project and is_in_tree(project, hooks):
                with open(
                    os.path.join(site, name, "RECORD"), encoding="utf-8"
                ) as files:
                    tops = {line.split("/")[0].split(".")[0] for line in files}
                sys.meta_path.insert(0, TreeFinder(site, project, tops))


def installed_from(metadata: str) -> str | None:
    """The folder that a package was copied from, as its installer recorded it (PEP 610)."""
    record = os.path.join(metadata, "direct_url.json")
    if not metadata.endswith(".dist-info") or not os.path.exists(record):
        return None
    with open(record, encoding="utf-8") as file:
        text = file.read()
    # Most are editable installs, which should not pay for the imports below.
    if '"dir_info"' not in text or '"editable":true' in text.replace(" ", ""):
        return None
    from json import loads
    from urllib.parse import unquote, urlparse

    folder = unquote(urlparse(loads(text)["url"]).path)
    return str(getattr(sys, "deputy_moved", os.path.realpath)(folder))


def is_in_tree(folder: str, hooks: str) -> bool:
    root = os.path.realpath(os.path.join(hooks, "..", "tree"))
    return (folder + os.sep).startswith(root + os.sep)
