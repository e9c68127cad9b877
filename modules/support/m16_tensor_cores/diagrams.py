"""The diagrams of module 16, and its plot of two rooflines."""

import itertools
from typing import Any

import numpy as np

from memcourse.figures.drawing import Drawing, Sheet
from memcourse.figures.style import (
    BLUE,
    FAINT,
    GREY,
    INK,
    ORANGE,
    PALE_BLUE,
    PALE_GREEN,
    SKY,
    SMALL,
    Picture,
    finish,
    new_figure,
    styled,
)
from memcourse.measuring.values import Unavailable, number
from memcourse.memory.layouts import Layout

_QUARTERS = PALE_BLUE, PALE_GREEN, "#F0D9E7", FAINT


@styled
def plot_roofs(speeds: Any, *, title: str) -> Picture | Unavailable:
    """Draw a roofline for each row: its type, its speed, and the copy rate."""
    from matplotlib.ticker import FuncFormatter, NullFormatter

    if isinstance(speeds, Unavailable):
        return speeds
    figure, slope, alt = new_figure(3.7), speeds.copy_GBps.iloc[0] / 1e3, "Two rooflines."
    axes, ridges = figure.subplots(), speeds.TFLOPs / slope
    ends = ridges.min() / 10, ridges.max() * 30
    for row, ridge, colour in zip(speeds.itertuples(), ridges, (SKY, BLUE), strict=True):
        axes.loglog([ridge, ends[1]], [row.TFLOPs] * 2, color=colour, linewidth=2.5)
        axes.plot(ridge, row.TFLOPs, "o", color=colour, zorder=3)
        words = f"{row.type}: {number(row.TFLOPs)} TFLOP/s, from {number(ridge)} flops per byte"
        axes.annotate(words, (ends[1], row.TFLOPs), (0, 6), textcoords="offset points", ha="right")
        alt += f" {words}."
    rising = np.array([ends[0], ridges.max()])
    axes.plot(rising, slope * rising, color=INK, linewidth=2)
    at = ridges.min() / 3, slope * ridges.min() / 3
    axes.annotate("the memory roof", at, (8, -10), textcoords="offset points")
    axes.set(xlim=ends, ylim=(slope * ends[0], 2.5 * speeds.TFLOPs.max()))
    axes.set(xlabel="arithmetic intensity (flops per byte, log scale)")
    axes.set(ylabel="speed (TFLOP/s, log scale)")
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_formatter(FuncFormatter(number))
        axis.set_minor_formatter(NullFormatter())
    return finish(
        figure, title, alt, f"the flat roofs are cuBLAS's speeds; {speeds.source.iloc[0]}"
    )


def draw_fragment() -> Drawing:
    sheet, high = Sheet(), 13
    sheet.text(140, 10, "On the chip: each lane names a chunk", anchor="middle")
    sheet.text(462, 10, "In registers: each lane gets four pairs", anchor="middle")
    for row, chunk in itertools.product(range(16), range(2)):
        top, fill = 24 + high * row + 4 * (row // 8), _QUARTERS[2 * chunk + row // 8]
        box = 26 + 116 * chunk, top, 112, high - 1
        sheet.box(box, fill, f"lane {16 * chunk + row}", size=SMALL)
        for pair in range(4):
            lane, box = row % 8 * 4 + pair, (348 + 116 * chunk + 28 * pair, top, 27, high - 1)
            sheet.box(box, ORANGE if lane == 5 else fill, lane, size=SMALL)
    sheet.arrow((266, 130), (336, 130), width=1.5)
    sheet.text(300, 116, "ldmatrix", anchor="middle", is_code=True)
    alt = "Two squares of 16 × 16 numbers, in four quarters. Lane 5 holds a pair in each quarter."
    note = "each colour is one group of 8 lanes; the eight numbers of lane 5 are orange"
    return sheet.finish(
        238, "A warp holds 16 × 16 numbers of A, with eight in each lane", alt, note
    )


def draw_rows() -> Drawing:
    sheet = Sheet()
    for row, chunk in itertools.product(range(8), repeat=2):
        box = 150 + 52 * chunk, 4 + 16 * row, 50, 14
        sheet.box(box, PALE_BLUE if chunk else ORANGE, 128 * row + 16 * chunk, size=SMALL)
        if not chunk:
            sheet.text(142, 11 + 16 * row, f"lane {row} names row {row}", anchor="end", size=SMALL)
    alt = "Eight rows of eight chunks. The first chunks are at bytes 0, 128, 256 and so on."
    title = "One of the four groups of an ldmatrix, in a tile that is stored row after row"
    return sheet.finish(132, title, alt, "a box is a chunk, with its address in bytes")


def draw_banks(
    *layouts: Layout, chunk: int = 0, shape: tuple[int, int] = (128, 8), top: int = 0
) -> Drawing:
    """Draw 8 rows of a tile of chunks over the banks, and mark one chunk of each row."""
    sheet, side, costs, lines = Sheet(), 23, [], 0
    for k, layout in enumerate(layouts):
        offsets, left = layout.offsets(shape)[top : top + 8], 316 + 204 * k - 102 * len(layouts)
        lines_used, line = np.unique(offsets // 8, return_inverse=True)  # only these are drawn
        offsets = 8 * line.reshape(offsets.shape) + offsets % 8
        costs.append(int(np.bincount(offsets[:, chunk] % 8).max()))
        used = len(lines_used)
        lines, words = max(lines, used), f"{costs[-1]} wavefront{'s' * (costs[-1] > 1)}"
        sheet.text(left + 4 * side, 10, f"{layout.name}: {words}", anchor="middle", weight="bold")
        sheet.text(left, 27, "bank 0", size=SMALL, colour=GREY)
        sheet.text(left + 8 * side - 2, 27, "bank 31", size=SMALL, colour=GREY, anchor="end")
        boxes = [(left + n % 8 * side, 36 + n // 8 * 19, side - 2, 17) for n in range(8 * used)]
        sheet.boxes(boxes, FAINT)
        for (_, column), offset in np.ndenumerate(offsets):
            sheet.box(boxes[offset], ORANGE if column == chunk else PALE_BLUE, column)
    each = ", ".join(f"{layout.name} {n}" for layout, n in zip(layouts, costs, strict=True))
    alt = f"Chunks drawn over the banks. The wavefronts that each layout takes: {each}."
    title = f"Eight lanes read chunk {chunk} of eight rows, and chunks in the same banks take turns"
    note = "a box is a chunk, with its number in its row; a line of boxes is 128 bytes"
    return sheet.finish(38 + 19 * lines, title, alt, note)


def draw_stages() -> Drawing:
    sheet, left, width = Sheet(), 96, 62
    for top, name, stages in (0, "One stage", 1), (88, "Two stages", 2):
        sheet.text(6, top + 10, name, weight="bold")
        for line, work in enumerate(("copy", "multiply")):
            y = top + 22 + 27 * line
            sheet.text(left - 10, y + 12, work, anchor="end")
            for tile in range(4):
                x = left + width * (tile * (3 - stages) + line)
                sheet.box((x, y, width - 3, 24), (SKY, ORANGE)[tile % stages], f"tile {tile}")
    sheet.arrow((left + 5 * width + 20, 136), (left + 8 * width, 136), GREY)
    sheet.text(left + 6.6 * width, 125, "time", anchor="middle", colour=GREY)
    sheet.key(left, 180, {"in stage 0": SKY, "in stage 1": ORANGE})
    alt = "With one stage, copying and multiplying take turns. With two, they run together."
    return sheet.finish(190, "With two stages, the next tile arrives during the arithmetic", alt)


def draw_engine() -> Drawing:
    sheet = Sheet()
    sheet.box((6, 62, 78, 56), FAINT, "global\nmemory")
    sheet.box((118, 62, 84, 56), PALE_GREEN, "copy\nengine")
    sheet.box((118, 0, 84, 30), PALE_BLUE, "one thread")
    sheet.box((510, 62, 96, 56), PALE_GREEN, "tensor\ncores")
    sheet.box((510, 0, 96, 30), PALE_BLUE, "eight warps")
    states = {"arriving": ORANGE, "full": SKY, "full ": SKY, "in use": BLUE}
    for k, (state, fill) in enumerate(states.items()):
        ink = "white" if fill == BLUE else INK
        sheet.box((236 + 61 * k, 62, 58, 56), fill, state.strip(), colour=ink)
    sheet.text(356, 132, "four stages of swizzled tiles", anchor="middle")
    for start, end in (86, 116), (204, 234), (479, 508):
        sheet.arrow((start, 90), (end, 90), width=2)
    for x, words in (160, "asks"), (558, "start"):
        sheet.arrow((x, 32), (x, 60), GREY)
        sheet.text(x + 8, 45, words, size=SMALL)
    sheet.arrow((508, 8), (204, 8), GREY)
    sheet.text(356, 20, "signal: this stage is empty", anchor="middle", size=SMALL)
    sheet.lines([[(326, 60), (326, 52), (494, 52)]], GREY, 1)
    sheet.arrow((494, 52), (512, 32), GREY)
    sheet.text(406, 43, "signal: this stage is full", anchor="middle", size=SMALL)
    alt = "One thread asks the copy engine to fill four stages, which the tensor cores read."
    return sheet.finish(142, "On Hopper, a tile never passes through a thread's registers", alt)


def draw_orders() -> Drawing:
    sheet, side, count = Sheet(), 11, 16
    for left, name, (rows, cols) in (70, "Row after row", (1, 16)), (360, "In bands", (4, 4)):
        sheet.text(left + 80, 10, f"{name}: {rows + cols} strips", anchor="middle", weight="bold")
        for i, j in itertools.product(range(-1, count), repeat=2):
            x, y = left + side * j - 6 * (j < 0), 42 + side * i - 6 * (i < 0)
            if (i, j) != (-1, -1):
                busy = SKY if min(i, j) < 0 else ORANGE
                sheet.boxes(
                    [(x, y, side - 1.5, side - 1.5)], busy if i < rows and j < cols else FAINT
                )
        sheet.text(left - 24, 130, "A", anchor="end")
        sheet.text(left + side * count + 6, 30, "B")
    sheet.key(
        53, 234, {"16 tiles of C that are computed together": ORANGE, "strips they read": SKY}
    )
    alt = "A row of 16 tiles reads 1 strip of A and 16 of B. A square reads 4 of each."
    return sheet.finish(244, "Blocks that compute a square of tiles share more of their data", alt)
