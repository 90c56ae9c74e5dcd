"""Made-up samples."""

from harness.results import Run, Sample, Table


def runs(side, values, row="device.barrier", unit="us", mode=""):
    kind = side.split()[0].lower()
    return [Run(side, kind, "rows", [Sample(row, value, unit, mode)]) for value in values]


def failure(side, error="exit status 1"):
    return [Run(side, side.split()[0].lower(), "rows", [], error)]


def table(*groups, part="gpu", pes=2, absent=None):
    return Table(part, pes, "Mock GPU", absent or {}, [run for group in groups for run in group])
