"""The ratios as an SVG chart: a bar for each row on a logarithmic scale, with losses to the left."""

import math
from xml.sax.saxutils import escape

from runner.measurement import COMPILING, Measurement

WIDTH, ROW_HEIGHT, TOP = 840, 15, 62
PARITY, OCTAVE = 420, 92  # where 1x lies, and the width of a doubling
FONT = 'font-family="sans-serif" font-size="11"'
TICKS = (0.5, 1, 2, 4, 8, 16)
GAIN, LOSS, INK, GRID = "#2b7bba", "#d1495b", "#222", "#ddd"


def position(ratio: float) -> float:
    return round(PARITY + OCTAVE * max(-1.5, min(4.4, math.log2(ratio))), 1)


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{INK}">{escape(words)}</text>'


def marker(x: float, y: float) -> str:
    return f'<circle cx="{x}" cy="{y}" r="3" fill="white" stroke="{INK}"/>'


def draw_row(measurement: Measurement, speedup: float, y: int) -> str:
    left, right = sorted((PARITY, position(speedup)))
    colour = GAIN if speedup >= 1 else LOSS
    parts = [
        text(225, y + 10, measurement.row["label"], "end"),
        text(272, y + 10, f"{speedup:.2f}x", "end"),
        f'<rect x="{left}" y="{y + 1}" width="{right - left:.1f}" height="11" fill="{colour}"/>',
    ]
    if compiled := measurement.relative_speed(COMPILING):
        parts.append(marker(position(compiled), y + 6.5))
    return "".join(parts)


def draw_chart(measurements: list[Measurement]) -> str:
    rows = sorted(((m.speedup, m) for m in measurements if m.speedup), key=lambda pair: -pair[0])
    height = TOP + ROW_HEIGHT * len(rows) + 8
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" {FONT}>',
        f'<rect width="{WIDTH}" height="{height}" fill="white"/>',
        f'<rect x="12" y="9" width="16" height="11" fill="{GAIN}"/>',
        text(34, 18, "How many times faster ndengine is than the faster of NumPy and PyTorch"),
    ]
    if compilers := [name for name in COMPILING if any(name in m.rounds for m in measurements)]:
        lines += [marker(20, 31), text(34, 35, f"and than {' or '.join(compilers)}")]
    for tick in TICKS:
        lines.append(f'<path d="M{position(tick)} {TOP - 4}V{height - 6}" stroke="{INK if tick == 1 else GRID}"/>')
        lines.append(text(position(tick), TOP - 8, f"{tick:g}x", "middle"))
    lines += [draw_row(m, speedup, TOP + ROW_HEIGHT * number) for number, (speedup, m) in enumerate(rows)]
    return "\n".join([*lines, "</svg>", ""])
