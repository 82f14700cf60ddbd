"""A pytest plugin that records the result of each test, and narrows the run."""

from __future__ import annotations

import os
from typing import Any

import pytest
from deputy_records import IN_TEST, Filter, Report

LOG_FALLBACK = "-rpxXfE"


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(args: list[str]) -> None:
    if LOG_FALLBACK in args:
        args.remove(LOG_FALLBACK)
    options = os.environ.pop("PYTEST_ADDOPTS", "").replace(LOG_FALLBACK, "").strip()
    if options:
        os.environ["PYTEST_ADDOPTS"] = options


def pytest_configure(config: Any) -> None:
    is_worker = getattr(config, "workerinput", {}).get("deputy", False)
    if config.option.collectonly or (IN_TEST in os.environ and not is_worker):
        return
    os.environ[IN_TEST] = "1"
    # One broken file or failing test must not hide the results of the rest.
    config.option.continue_on_collection_errors = True
    config.option.maxfail = 0
    wanted = Filter.load("pytest")
    if wanted:
        config.pluginmanager.register(Narrower(config, wanted))
    if not is_worker:
        config.pluginmanager.register(Recorder(config))


class Narrower:
    def __init__(self, config: Any, wanted: Filter) -> None:
        self.wanted = wanted
        # Part of a suite cannot reach the coverage that is asked of the whole.
        coverage = config.pluginmanager.getplugin("_cov")
        if coverage is not None:
            coverage.options.cov_fail_under = 0

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: Any) -> Any:
        """Spares the import of files that hold no wanted test."""
        path = path_of(collector)
        is_file = isinstance(collector, pytest.Module) and not isinstance(
            collector, pytest.Package
        )
        if is_file and not self.wanted.keeps(path):
            from _pytest.reports import CollectReport

            return CollectReport(collector.nodeid, "passed", None, [])
        return None

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        items[:] = [
            item for item in items if self.wanted.keeps(path_of(item), item.nodeid)
        ]

    def pytest_sessionfinish(self, session: Any) -> None:
        # A wrapper may run pytest several times, with the wanted tests in only one of the runs.
        if session.exitstatus == 5:
            session.exitstatus = 0


class Recorder:
    def __init__(self, config: Any) -> None:
        self.report = Report("pytest")
        self.root = str(getattr(config, "rootpath", None) or config.rootdir)

    def identify(self, node_id: str) -> dict[str, str]:
        path, _, name = node_id.partition("::")
        if not name and os.path.isdir(os.path.join(self.root, path)):
            return {"name": ""}
        return {"file": os.path.join(self.root, path), "name": name}

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["deputy"] = True

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            status = "errored" if report.failed else "skipped"
            self.report.add(self.identify(report.nodeid), status, report.longreprtext)

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.report.add(self.identify(nodeid))

    def pytest_runtest_logreport(self, report: Any) -> None:
        is_subtest = hasattr(report, "context")
        if report.failed:
            status = "errored" if report.when == "setup" else "failed"
        elif report.outcome == "rerun":
            status = "flaky"
        elif is_subtest:
            return
        elif hasattr(report, "wasxfail"):
            status = "expected-failure"
        elif report.skipped:
            status = "skipped"
        elif report.passed and report.when == "call":
            status = "passed"
        else:
            return
        self.report.add(self.identify(report.nodeid), status, report.longreprtext)

    def pytest_unconfigure(self) -> None:
        os.environ.pop(IN_TEST, None)


def path_of(node: Any) -> str:
    return str(getattr(node, "path", None) or node.fspath)
