"""Judges each row of a table."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from statistics import median

from harness.results import Table
from harness.sides import PEERS

LEVEL = 0.05


@dataclass(frozen=True)
class Verdict:
    word: str
    speedup: float | None = None  # Above 1 when Oneside is the better.


@dataclass
class Row:
    name: str
    unit: str
    ours: list[float] = field(default_factory=list)
    baseline: list[float] = field(default_factory=list)
    peers: dict[str, list[float]] = field(default_factory=dict)

    @property
    def is_rate(self) -> bool:
        return self.unit.endswith("/s")


def compare(ours: Sequence[float], theirs: Sequence[float], is_rate: bool) -> Verdict:
    mine, other = median(ours), median(theirs)
    gain, loss = (mine, other) if is_rate else (other, mine)
    speedup = gain / loss if gain and loss else None
    if other * (1 - LEVEL) <= mine <= other * (1 + LEVEL):
        return Verdict("level", speedup)
    if min(ours) <= max(theirs) and min(theirs) <= max(ours):
        return Verdict("inconclusive", speedup)
    return Verdict("ahead" if gain > loss else "behind", speedup)


def rows_of(table: Table) -> list[Row]:
    rows: dict[str, Row] = {}
    for run in table.runs:
        for sample in run.samples:
            row = rows.setdefault(sample.row, Row(sample.row, sample.unit))
            if run.kind in PEERS:
                row.peers.setdefault(f"{run.side} {sample.mode}".strip(), []).append(sample.value)
            else:
                (row.ours if run.kind == "oneside" else row.baseline).append(sample.value)
    return list(rows.values())


def without_figures(table: Table, row: Row, rivals: Collection[str], role: str) -> Verdict | None:
    """The verdict if a failure or a gap leaves nothing to compare with sides of those kinds."""
    failed = [run for run in table.runs if run.error]
    if any(run.kind == "oneside" for run in failed):
        return Verdict("failed")
    if not row.ours:
        return Verdict("missing")
    # A side that failed whenever it tried the row may be the faster one.
    measured = {run.side for run in table.runs if any(s.row == row.name for s in run.samples)}
    if any(run.kind in rivals and run.side not in measured for run in failed):
        return Verdict(f"{role} failed")
    return None


def against_peers(table: Table, row: Row) -> Verdict:
    if verdict := without_figures(table, row, PEERS, "peer"):
        return verdict
    if not row.peers:
        return Verdict("peer absent" if table.absent else "no peer")
    fastest = (max if row.is_rate else min)(row.peers.values(), key=median)
    return compare(row.ours, fastest, row.is_rate)


def against_baseline(table: Table, row: Row) -> Verdict:
    if not row.ours and not row.baseline:
        return Verdict("no baseline")
    if verdict := without_figures(table, row, ["baseline"], "baseline"):
        return verdict
    return compare(row.ours, row.baseline, row.is_rate) if row.baseline else Verdict("no baseline")
