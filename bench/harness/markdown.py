"""Writes tables as Markdown, and into a page."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import geometric_mean, median

from harness import BenchError
from harness.parts import PARTS
from harness.results import Table
from harness.sides import PEERS
from harness.verdicts import Row, Verdict, against_baseline, against_peers, rows_of

TIMES = "\N{MULTIPLICATION SIGN}"
# A page folds tables that have more.
MOST_OPEN_ROWS = 35
# The other verdicts are in bold.
UNMARKED = ("ahead", "level", "inconclusive", "no peer", "no baseline")


def escape(text: str) -> str:
    return re.sub(r"[\\`*|<>\[\]&~$]|\b_|_\b", r"\\\g<0>", " ".join(text.split()))


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def figure(samples: Sequence[float]) -> str:
    return number(median(samples)) if samples else ""


def summary(table: Table, rows: Sequence[Row], verdicts: Sequence[Verdict]) -> str:
    counts = Counter(verdict.word for verdict in verdicts)
    text = ", ".join(f"{count} {word}" for word, count in counts.most_common()) + "."
    left_out = PARTS[table.part].not_in_mean if table.part in PARTS else ()
    speedups = [
        verdict.speedup
        for row, verdict in zip(rows, verdicts, strict=True)
        if verdict.speedup and not row.name.startswith(left_out)
    ]
    if len(speedups) > 2:
        without = f", without {', '.join(f'`{row}`' for row in left_out)}" if left_out else ""
        mean = number(geometric_mean(speedups))
        text += f" Geometric mean of {len(speedups)} rows{without}: {mean}{TIMES}."
    return text


def notes(table: Table) -> list[str]:
    lines = [f"{peer} was absent: {why}." for peer, why in table.absent.items()]
    tried = Counter((run.side, run.job) for run in table.runs)
    failed = Counter((run.side, run.job, run.error) for run in table.runs if run.error)
    for (side, job, error), count in failed.items():
        lines.append(f"{side} failed {count} of {tried[side, job]} runs ({job}): {error}.")
    return [f"- {escape(line)}" for line in lines]


def render(table: Table, fold: bool = False) -> str:
    rows = rows_of(table)
    kinds = {run.kind for run in table.runs}
    columns = {"Row": [escape(row.name) for row in rows], "Unit": [escape(r.unit) for r in rows]}
    for peer in dict.fromkeys(peer for row in rows for peer in row.peers):
        columns[escape(peer)] = [figure(row.peers.get(peer, [])) for row in rows]
    columns["Oneside"] = [figure(row.ours) for row in rows]

    caption = f"**{escape(table.title)}.** {escape(table.conditions)}."
    if counts := {len(s) for row in rows for s in (row.ours, *row.peers.values()) if s}:
        runs = f"{min(counts)} to {max(counts)}" if len(counts) > 1 else max(counts)
        caption += " One run." if runs == 1 else f" Medians of {runs} runs."

    def add_verdicts(verdicts: list[Verdict], rival: str, speedups: str, words: str) -> str:
        columns[speedups] = [number(v.speedup) + TIMES if v.speedup else "" for v in verdicts]
        columns[words] = [v.word if v.word in UNMARKED else f"**{v.word}**" for v in verdicts]
        return f"\nAgainst the {rival}: {summary(table, rows, verdicts)}"

    if rows and (table.absent or kinds & PEERS.keys()):
        verdicts = [against_peers(table, row) for row in rows]
        caption += add_verdicts(verdicts, "faster peer", "Speed-up", "Verdict")
    if rows and "baseline" in kinds:
        columns["Baseline"] = [figure(row.baseline) for row in rows]
        verdicts = [against_baseline(table, row) for row in rows]
        caption += add_verdicts(verdicts, "baseline", "Speed-up over it", "Verdict on it")

    rule = ["---" if name.startswith(("Row", "Unit", "Verdict")) else "--:" for name in columns]
    lines = [list(columns), rule, *zip(*columns.values(), strict=True)]
    grid = "\n".join(f"| {' | '.join(cells)} |" for cells in lines) if rows else ""
    if fold and len(rows) > MOST_OPEN_ROWS:
        grid = f"<details><summary>All {len(rows)} rows</summary>\n\n{grid}\n\n</details>"
    return "\n\n".join(filter(None, [caption, "\n".join(notes(table)), grid]))


def sections_of(tables: Iterable[Table]) -> dict[str, str]:
    sections: dict[str, list[str]] = {}
    for table in sorted(tables, key=lambda table: table.pes):
        sections.setdefault(table.part, []).append(render(table, fold=True))
    return {part: "\n\n".join(texts) for part, texts in sections.items()}


def update_page(page: Path, sections: dict[str, str]) -> list[str]:
    """Replaces what lies between <!-- NAME --> and <!-- end -->. Gives the names that it lacks."""
    try:
        text = page.read_text(encoding="utf-8-sig")
    except UnicodeError as error:
        raise BenchError(f"{page} is not UTF-8; save it as that") from error
    unplaced = []
    for name, section in sections.items():
        start = re.search(rf"^ *<!-- *{re.escape(name)} *-->[ \t]*\n?", text, re.MULTILINE)
        if not start:
            unplaced.append(name)
            continue
        end = re.compile(r"^ *<!-- *(\S+) *-->", re.MULTILINE).search(text, start.end())
        if not end or end[1] != "end":
            raise BenchError(f"{page} has no <!-- end --> after <!-- {name} -->; add one")
        text = f"{text[: start.end()]}\n{section}\n\n{text[end.start() :]}"
    page.write_text(text, encoding="utf-8")
    return unplaced
