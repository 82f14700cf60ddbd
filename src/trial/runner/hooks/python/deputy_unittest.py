"""Makes unittest's runner record the result of each test, and narrows the run."""

from __future__ import annotations

import os
import re
import sys
import unittest
from typing import Any

from deputy_records import IN_TEST, Filter, Report

STATUSES = {
    "startTest": None,
    "addSuccess": "passed",
    "addFailure": "failed",
    "addError": "failed",
    "addSubTest": "failed",
    "addUnexpectedSuccess": "failed",
    "addSkip": "skipped",
    "addExpectedFailure": "expected-failure",
}


def install() -> None:
    run = unittest.TextTestRunner.run

    def run_and_record(runner: Any, suite: Any) -> Any:
        if IN_TEST in os.environ:
            return run(runner, suite)
        report = Report("unittest")
        wanted = Filter.load("unittest")
        if wanted and isinstance(suite, unittest.TestSuite):
            narrow(suite, wanted)
        make_result = runner._makeResult
        runner._makeResult = lambda: recording(make_result(), report)
        runner.failfast = False
        os.environ[IN_TEST] = "1"
        try:
            return run(runner, suite)
        finally:
            os.environ.pop(IN_TEST, None)
            del runner._makeResult

    unittest.TextTestRunner.run = run_and_record  # type: ignore[method-assign,assignment]


def narrow(suite: Any, wanted: Filter) -> None:
    def keeps(test: Any) -> bool:
        if isinstance(test, unittest.TestSuite):
            narrow(test, wanted)
            return True
        known = identify(test)
        path = known["suite"].replace(".", "/") + ".py"
        return wanted.keeps(path, test.id() if known["name"] else None)

    suite._tests = [test for test in suite if keeps(test)]


def identify(test: Any) -> dict[str, str]:
    test = getattr(test, "test_case", test)  # A subtest counts towards its test.
    full_name = test.id()
    fixture = re.fullmatch(
        r"(\w+) \((.*)\)", full_name
    )  # As in `setUpClass (module.Class)`.
    if (
        type(test).__module__ == "unittest.loader"
    ):  # The module failed to load, or skipped itself.
        module, name = test._testMethodName, ""
    elif fixture and fixture[1].endswith("Module"):
        module, name = fixture[2], ""
    elif fixture:
        module, _, name = fixture[2].rpartition(".")
    elif full_name.startswith(type(test).__module__ + "."):
        module = type(test).__module__
        name = full_name[len(module) + 1 :]
    else:
        module, _, name = full_name.rpartition(".")
    if module == "__main__":
        module = os.path.splitext(os.path.basename(sys.argv[0]))[0]
    return {"suite": module, "name": name}


def recording(result: Any, report: Report) -> Any:
    def record(method: str, status: str | None) -> None:
        original = getattr(result, method)

        def recorded(test: Any, *args: Any, **kwargs: Any) -> Any:
            error = next((arg for arg in args if isinstance(arg, tuple)), None)
            if method == "addSubTest" and error is None:
                return original(test, *args, **kwargs)
            known = identify(test)
            ran = known["name"] and isinstance(test, unittest.TestCase)
            message = result._exc_info_to_string(error, test) if error else ""
            if method == "addSubTest":
                message = f"{args[0]}\n{message}"
            report.add(known, "errored" if error and not ran else status, message)
            return original(test, *args, **kwargs)

        setattr(result, method, recorded)

    for method, status in STATUSES.items():
        record(method, status)
    return result
