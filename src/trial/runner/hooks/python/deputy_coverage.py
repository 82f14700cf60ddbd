"""Counts, for each line of the project, the failing and the passing tests that ran it."""

from __future__ import annotations

import atexit
import json
import os
import sys
import threading
from typing import Any


class Coverage:
    def __init__(self, root: str, report: str) -> None:
        self.root = os.path.join(os.path.realpath(root), "")
        self.paths: dict[str, str | None] = {}
        self.current: set[tuple[str, int]] | None = None
        self.failed = 0
        self.files: dict[str, dict[int, list[int]]] = {}
        atexit.register(self.save, report)

    def start_test(self) -> None:
        self.current = set()
        self.trace(self.on_call)

    def end_test(self, status: str) -> None:
        self.trace(None)
        lines, self.current = self.current, None
        if lines is None or status not in ("passed", "failed", "errored"):
            return
        passed = status == "passed"
        self.failed += not passed
        for name, line in list(lines):
            path = self.paths.get(name)
            if path and line:
                counts = self.files.setdefault(path, {}).setdefault(line, [0, 0])
                counts[passed] += 1

    def trace(self, function: Any) -> None:
        threading.settrace(function)
        sys.settrace(function)

    def on_call(self, frame: Any, _event: str, _arg: Any) -> Any:
        name = frame.f_code.co_filename
        if name not in self.paths:
            path = os.path.realpath(name)
            is_own = path.startswith(self.root) and "-packages/" not in path
            self.paths[name] = path[len(self.root) :] if is_own else None
        return self.on_line if self.paths[name] else None

    def on_line(self, frame: Any, _event: str, _arg: Any) -> Any:
        if self.current is not None:
            self.current.add((frame.f_code.co_filename, frame.f_lineno))
        return self.on_line

    def save(self, report: str) -> None:
        with open(report, "w", encoding="utf-8") as file:
            json.dump({"failed": self.failed, "files": self.files}, file)
