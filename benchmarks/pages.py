"""Writes a benchmark's page."""

import re
from collections.abc import Iterable
from pathlib import Path

from avowal.files import write_atomically
from avowal.settings import count_usable_cpus
from avowal_training.reports.markdown import format_table

OUTPUT_DIRECTORY = Path("docs/benchmarks")


def write_page(command: str, title: str, blocks: Iterable[str]) -> None:
    """`command` is the benchmark's module and its arguments, and names the page."""
    cpu_info = Path("/proc/cpuinfo").read_text()
    cpu_model = re.search(r"model name\s*: (.*)", cpu_info)
    machine = f"{count_usable_cpus()} cores of an {cpu_model[1] if cpu_model else 'unnamed processor'}"
    vnni = f"{'with' if '_vnni' in cpu_info else 'without'} [VNNI](../deployment.md#processors)"
    source = f"Measured by `python -m benchmarks.{command}`, which rewrites this page, on {machine} {vnni}."
    page = "\n\n".join([f"# {title}", source, *blocks]) + "\n"
    write_atomically(OUTPUT_DIRECTORY / f"{command.replace(' ', '-')}.md", page.encode())
    print(page)


def collect_table(header: list[str], rows: Iterable[list[str]]) -> str:
    """Formats `rows` as a table, printing each one as it is measured to show progress."""
    measured_rows = []
    for row in rows:
        print(*row, sep=" | ", flush=True)
        measured_rows.append(row)
    return format_table(header, measured_rows)
