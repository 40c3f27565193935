"""The results as a Markdown table, and as JSON."""

from typing import Any

from runner.measurement import COMPILING, OURS, Measurement

from reports.targets import Verdict

CELL_WIDTH = 7
RATIO_TITLES = ["vs eager", "vs compiled", "spread"]


def format_seconds(seconds: float | None) -> str:
    if seconds is None:
        return ""
    unit, scale = ("ns", 1e9) if seconds < 999.5e-9 else ("us", 1e6) if seconds < 999.5e-6 else ("ms", 1e3)
    value = seconds * scale
    return f"{value:.{2 if value < 9.995 else 1 if value < 99.95 else 0}f} {unit}"


class Table:
    """Gives a line at a time, so that a run shows its progress."""

    def __init__(self, labels: list[str], columns: list[str], titles: list[str] = RATIO_TITLES) -> None:
        self.columns = columns
        self.titles = titles
        self.widths = [
            max(map(len, labels)),
            *(max(CELL_WIDTH, len(column)) for column in columns),
            *map(len, titles),
        ]

    def heading(self) -> str:
        rules = ["-" * self.widths[0], *("-" * (width - 1) + ":" for width in self.widths[1:])]
        return self.join(["row", *self.columns, *self.titles]) + "\n" + self.join(rules)

    def line(self, measurement: Measurement) -> str:
        ratios = [
            f"{ratio:.2f}x" if ratio else "" for ratio in (measurement.speedup, measurement.relative_speed(COMPILING))
        ]
        return self.line_with(measurement, ratios)

    def line_with(self, measurement: Measurement, figures: list[str]) -> str:
        """A figure for each title but the last, which is the spread."""
        times = [format_seconds(measurement.seconds(column)) for column in self.columns]
        return self.join([measurement.row["label"], *times, *figures, f"{measurement.spread(OURS):.0%}"])

    def join(self, cells: list[str]) -> str:
        numbers = (cell.rjust(width) for cell, width in zip(cells[1:], self.widths[1:], strict=True))
        return "| " + " | ".join([cells[0].ljust(self.widths[0]), *numbers]) + " |"


def format_verdict(verdict: Verdict) -> str:
    word = {True: "met", False: "MISSED", None: "not measured"}[verdict["met"]]
    return f"- {verdict['target']}: {word}" + (f" ({verdict['measured']})" if verdict["measured"] else "")


def row_as_json(measurement: Measurement) -> dict[str, Any]:
    return {
        "name": measurement.row["name"],
        "label": measurement.row["label"],
        "operands": measurement.row["operands"],
        "speedup": measurement.speedup,
        "speedup_over_compiled": measurement.relative_speed(COMPILING),
        "share_of_limit": measurement.share_of_limit,
        "other_load": measurement.other_load,
        "times": {
            column: {"seconds": measurement.seconds(column), "spread": measurement.spread(column), "rounds": rounds}
            | measurement.notes.get(column, {})
            for column, rounds in measurement.rounds.items()
        },
    }
