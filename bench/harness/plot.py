"""Plots each row's speed-up over the faster peer."""

from collections.abc import Iterable
from itertools import cycle
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, NullLocator

from harness.markdown import TIMES
from harness.results import Table
from harness.verdicts import LEVEL, against_peers, rows_of

COLOURS = {"ahead": "#0072b2", "level": "#555555", "inconclusive": "#e69f00", "behind": "#cc3311"}


def plot(tables: Iterable[Table], path: Path) -> bool:
    """Writes an SVG file, unless no row has a speed-up."""
    points = [
        (f"{table.part}: {row.name}", table.pes, verdict.speedup, COLOURS[verdict.word])
        for table in tables
        for row in rows_of(table)
        if (verdict := against_peers(table, row)).speedup
    ]
    if not points:
        return False
    labels = list(dict.fromkeys(label for label, *_ in points))
    markers = dict(zip(sorted({pes for _, pes, *_ in points}), cycle("os^Dv")))

    # Text stays text, and the same results give the same file.
    with rc_context(
        {"svg.fonttype": "none", "svg.hashsalt": "0", "text.parse_math": False, "font.size": 8}
    ):
        figure = Figure(figsize=(8, 1.2 + 0.16 * len(labels)), layout="constrained")
        axes = figure.subplots()
        axes.axvspan(1 - LEVEL, 1 + LEVEL, color="#dddddd")
        for label, pes, speedup, colour in points:
            axes.plot(speedup, labels.index(label), markers[pes], color=colour, markersize=5)
        axes.set_xscale("log", base=2)
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}{TIMES}"))
        axes.xaxis.set_minor_locator(NullLocator())
        axes.tick_params(labeltop=True)
        axes.set_xlabel("Oneside's speed-up over the faster peer")
        axes.set_yticks(range(len(labels)), labels)
        axes.set_ylim(len(labels) - 0.5, -0.5)
        axes.grid(color="#eeeeee")
        keys = [(word, "o", colour) for word, colour in COLOURS.items()]
        keys += [(f"{pes} PEs", marker, "none") for pes, marker in markers.items()]
        handles = [
            Line2D([], [], label=label, marker=marker, ls="", mfc=colour, mec="black", mew=0.5)
            for label, marker, colour in keys
        ]
        figure.legend(handles=handles, loc="outside upper center", ncols=len(keys), frameon=False)
        figure.savefig(path, format="svg", metadata={"Date": None})
    return True
