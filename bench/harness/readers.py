"""Turns a job's output into samples. Output that cannot be read gives none."""

import re
from collections.abc import Callable
from statistics import mean

from harness.process import Output
from harness.results import Sample

Reader = Callable[[Output], list[Sample]]

NUMBER = r"\d+(?:\.\d*)?(?:e[-+]?\d+)?"
UNIT = r"us|ms|MiB|MiB/s|GB/s|Mmsg/s|%"


def rows(names: str = r"[\w.]+", suffix: str = "") -> Reader:
    """Lines of "ROW VALUE UNIT [MODE]", among whatever else the libraries print."""
    line = re.compile(rf"({names}) +({NUMBER}) +({UNIT})(?: +(\w+))?")

    def read(output: Output) -> list[Sample]:
        matches = (line.fullmatch(text.strip()) for text in output.text.splitlines())
        return [
            Sample(match[1] + suffix, float(match[2]), match[3], match[4] or "")
            for match in matches
            if match
        ]

    return read


def rows_of(backend: str) -> Reader:
    """Those of `rows` whose last word names `backend`."""
    return lambda output: [
        Sample(sample.row, sample.value, sample.unit)
        for sample in rows()(output)
        if sample.mode == backend
    ]


def example_time(row: str) -> Reader:
    """The time that an example prints."""
    pattern = re.compile(rf"^[A-Z][a-z ]+: ({NUMBER}) us", re.MULTILINE)
    return lambda output: [Sample(row, float(us), "us") for us in pattern.findall(output.text)]


def wall_time(row: str) -> Reader:
    return lambda output: [Sample(row, output.seconds, "s")]


def registers(output: Output) -> list[Sample]:
    """From nvcc --resource-usage. The last count is the device linker's, where there is one."""
    counts = {}
    for report in output.text.split("Function properties for ")[1:]:
        if match := re.match(r"'?(put_and_wait\w*).*?[Uu]sed (\d+) registers", report, re.DOTALL):
            counts[match[1]] = float(match[2])
    return [Sample(kernel, count, "registers") for kernel, count in sorted(counts.items())]


def perftest(row: str, column: int, unit: str) -> Reader:
    """One column, counted from 0, of the last line of `ucx_perftest -f -v`."""

    def read(output: Output) -> list[Sample]:
        lines = re.findall(rf"^ *\d+(?:, *{NUMBER}){{7,}}", output.text, re.MULTILINE)
        return [Sample(row, float(line.split(",")[column]), unit) for line in lines[-1:]]

    return read


def ib_perftest(row: str, column: int, unit: str) -> Reader:
    """One column, counted from 0, of the figures of ib_write_lat or ib_write_bw."""

    def read(output: Output) -> list[Sample]:
        lines = re.findall(rf"^ *\d+(?:[ \t]+{NUMBER}){{{column},}}", output.text, re.MULTILINE)
        return [Sample(row, float(line.split()[column]), unit) for line in lines[-1:]]

    return read


def start_up(pes: int) -> Reader:
    """The job's figures from start_up.c's line for each PE."""

    def read(output: Output) -> list[Sample]:
        lines = re.findall(rf"^{NUMBER}(?: {NUMBER}){{5,}}$", output.text, re.MULTILINE)
        if len(lines) != pes:
            return []
        entered, left, cpu, kib, files, sockets, *later = zip(
            *(map(float, line.split()) for line in lines), strict=False
        )
        samples = [
            Sample("init", max(left) - max(entered), "ms"),
            Sample("cpu_per_pe", mean(cpu), "ms"),
            Sample("memory_per_pe", mean(kib) / 1024, "MiB"),
            Sample("descriptors", max(files), "files"),
            Sample("sockets_per_pe", mean(sockets), "files"),
        ]
        if later:
            samples.append(Sample("memory_per_pe.after_puts", mean(later[0]) / 1024, "MiB"))
            samples.append(Sample("descriptors.after_puts", max(later[1]), "files"))
            samples.append(Sample("sockets_per_pe.after_puts", mean(later[2]), "files"))
        return samples

    return read
