"""The raw samples, and the JSON file that holds them."""

import json
import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from harness import BenchError

VERSION = 1


@dataclass(frozen=True)
class Sample:
    row: str
    value: float
    unit: str
    mode: str = ""  # Tells apart a side's ways of doing a row. Each counts as a peer.


@dataclass(frozen=True)
class Run:
    """One job of one side. A run with an error has no samples."""

    side: str
    kind: str
    job: str
    samples: list[Sample]
    error: str = ""
    log: str = ""  # The end of a failed run's output.


@dataclass
class Table:
    """All runs of one part at one number of PEs, in the order in which they ran."""

    part: str
    pes: int
    conditions: str
    absent: dict[str, str] = field(default_factory=dict)  # Why, for each peer's name.
    runs: list[Run] = field(default_factory=list)

    @property
    def title(self) -> str:
        return f"{self.part}, {self.pes} PEs" if self.pes > 1 else self.part


def save(tables: Iterable[Table], path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(path.name + ".new")
    draft.write_text(json.dumps({"version": VERSION, "tables": [asdict(t) for t in tables]}) + "\n")
    draft.replace(path)


def parse_run(run: dict[str, Any]) -> Run:
    samples = [Sample(**sample) for sample in run["samples"]]
    for sample in samples:
        if not 0 <= sample.value < math.inf:
            raise ValueError(f"{sample.row} is {sample.value}")
    return replace(Run(**run), samples=samples)


def load(paths: Iterable[Path]) -> list[Table]:
    """Samples of different files are never pooled: a later table replaces an earlier one."""
    tables = {}
    for path in paths:
        try:
            stored = json.loads(path.read_bytes())
            if stored["version"] != VERSION:
                raise ValueError(f"its version is {stored['version']}, not {VERSION}")
            for entry in stored["tables"]:
                table = Table(**entry | {"runs": [parse_run(run) for run in entry["runs"]]})
                tables[table.part, table.pes] = table
        except FileNotFoundError:
            raise BenchError(f"there is no {path}; do the run step first") from None
        except (KeyError, TypeError, ValueError) as error:
            raise BenchError(f"{path} is not a file that the run step wrote ({error})") from error
    return list(tables.values())
