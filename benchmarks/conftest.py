"""Gathers the benchmarks' rows into tables, prints them, and can write them into the docs."""

import os
import re
from collections import defaultdict
from pathlib import Path

import llvmlite.binding
import pytest

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
TABLES = defaultdict(list)


def pytest_addoption(parser):
    parser.addoption("--write-docs", action="store_true", help=f"update the tables of {PAGE.name}")


@pytest.fixture
def report():
    """Add a row, a dict by column, to a named table."""
    return lambda table, row: TABLES[table].append(row)


@pytest.fixture
def timed(benchmark):
    """The median seconds of a call once it is compiled, and its result."""

    def run(call, rounds=5):
        result = benchmark.pedantic(call, rounds=rounds, warmup_rounds=1)
        return benchmark.stats["median"], result

    return run


def markdown(rows):
    columns = list(dict.fromkeys(column for row in rows for column in row))
    lines = [columns, ["---"] * len(columns), *([row.get(c, "") for c in columns] for row in rows)]
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)


def machine():
    target = os.environ.get("NUMBA_CPU_NAME", llvmlite.binding.get_host_cpu_name())
    return f"\n*{os.cpu_count()} cores, compiled for {target}.*\n"


def pytest_terminal_summary(terminalreporter, config):
    for name, rows in TABLES.items():
        table = markdown(rows) + machine()
        terminalreporter.write(f"\n{name}\n{table}")
        if config.getoption("--write-docs"):
            between = rf"(?s)(?<=<!-- {name} -->\n).*?(?=<!-- end -->)"
            text, found = re.subn(between, table, PAGE.read_text("utf-8"), count=1)
            assert found, f"{PAGE.name} has no place for the table {name}"
            PAGE.write_text(text, "utf-8")
