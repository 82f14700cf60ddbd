"""What the pytest and unittest hooks share: the filter that they read, the report they write."""

from __future__ import annotations

import json
import os
import re
from json import dumps  # Bound now, because tests replace such functions with mocks.
from os import write
from typing import Any

from deputy_coverage import Coverage

FOLDER = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
# Set while tests run. A run that a test starts is part of that test, and is left alone.
IN_TEST = "DEPUTY_IN_TEST"


class Report:
    """Unbuffered, so that a crash or a time limit loses nothing."""

    def __init__(self, runner: str) -> None:
        path = os.path.join(FOLDER, "reports", f"{os.getpid()}.{runner}")
        self.descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o644)
        self.coverage = None
        request = os.path.join(FOLDER, "cover")
        if os.path.exists(request):
            with open(request, encoding="utf-8") as file:
                self.coverage = Coverage(file.read(), f"{path}.coverage")

    def add(
        self, test: dict[str, str], status: str | None = None, message: str = ""
    ) -> None:
        """With no status, records that the test has started."""
        if self.coverage and status:
            self.coverage.end_test(status)
        elif self.coverage:
            self.coverage.start_test()
        message = message.encode(errors="replace").decode()
        line = dumps(dict(test, status=status, message=message)) + "\n"
        write(self.descriptor, line.encode())


class Filter:
    def __init__(self, selectors: list[dict[str, Any]]) -> None:
        self.selectors = selectors

    @classmethod
    def load(cls, runner: str) -> Filter | None:
        path = os.path.join(FOLDER, "only", runner)
        if not os.path.exists(path):
            return None
        open(os.path.join(FOLDER, "narrowed"), "w").close()
        with open(path, encoding="utf-8") as file:
            return cls(json.load(file))

    def keeps(self, path: str, test_id: str | None = None) -> bool:
        """Whether the test is wanted, or with no id, whether any test of the file may be."""
        return any(
            (wanted["file"] is None or end_alike(path, wanted["file"]))
            and (test_id is None or re.search(wanted["pattern"], test_id))
            for wanted in self.selectors
        )


def end_alike(one: str, other: str) -> bool:
    one, other = (("/" + path).replace("/__init__.py", ".py") for path in (one, other))
    return one.endswith(other) or other.endswith(one)
