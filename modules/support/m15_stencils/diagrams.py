"""The diagrams of module 15."""

import itertools
from collections.abc import Sequence

import numpy as np

from memcourse.figures.drawing import Box, Drawing, Sheet
from memcourse.figures.style import (
    BLUE,
    FAINT,
    GREY,
    ORANGE,
    PALE_BLUE,
    SKY,
    SMALL,
    USEFUL,
    WASTED,
)
from memcourse.support.m15_stencils.matrices import pieces

_ROWS = [{0: 5, 2: 1}, {0: 2, 1: 6, 4: 3}, {2: 7}, {1: 4, 3: 8, 4: 9}]  # column: value
_LENGTHS = [2, 1, 4, 1, 1, 12, 2, 1, 3, 1, 1, 2, 1, 5, 1, 3]


def _squares(left: float, top: float, side: float, cells: Sequence[Sequence[int]]) -> list[Box]:
    return [(left + side * j, top + side * i, side - 1.5, side - 1.5) for i, j in cells]


def _all(rows: int, cols: int) -> list[tuple[int, int]]:
    return list(itertools.product(range(rows), range(cols)))


def draw_stencil() -> Drawing:
    sheet, side = Sheet(), 21
    beside = [(1, 2), (3, 2), (2, 1), (2, 3)]
    for left, name in (14, "k - 1"), (150, "k"), (286, "k + 1"):
        sheet.text(left + 52, 12, f"u[{name}]", anchor="middle", is_code=True)
        sheet.boxes(_squares(left, 24, side, _all(5, 5)), FAINT)
        for box in _squares(left, 24, side, [(2, 2), *beside * (name == "k")]):
            sheet.box(box, SKY, "b")
    sheet.box(_squares(150, 24, side, [(2, 2)])[0], ORANGE, "a")
    sheet.arrow((412, 76), (474, 76), width=1.5)
    sheet.text(443, 64, "sum", anchor="middle")
    sheet.text(548, 12, "out[k]", anchor="middle", is_code=True)
    sheet.boxes(_squares(496, 24, side, _all(5, 5)), FAINT)
    sheet.boxes(_squares(496, 24, side, [(2, 2)]), USEFUL)
    sheet.text(14, 142, "In each plane, j counts down and i counts across.", size=SMALL)
    alt = "Three planes of u. A point has the weight a, and its six neighbours have the weight b."
    return sheet.finish(150, "One result needs seven points, from three planes", alt)


def draw_halo() -> Drawing:
    sheet, side, left = Sheet(), 17, 20
    inner = [(i + 1, j + 1) for i, j in _all(8, 32)]
    halo = [(i, j) for i, j in _all(10, 34) if (i in (0, 9)) != (j in (0, 33))]
    sheet.boxes(_squares(left, 8, side, halo), ORANGE)
    sheet.boxes(_squares(left, 8, side, inner), PALE_BLUE)
    sheet.boxes(_squares(left, 8, side, [(3, 1), (5, 1), (4, 2)]), SKY)
    sheet.boxes(_squares(left, 8, side, [(4, 1)]), BLUE)
    sheet.boxes(_squares(left, 8, side, [(4, 0)]), SKY, ORANGE, 2.5)
    paint = {"the block's points": PALE_BLUE, "halo": ORANGE, "one point": BLUE}
    sheet.key(left, 194, paint | {"its neighbours": SKY})
    alt = "A tile of 8 by 32 points with a border of one point. An edge point needs that border."
    return sheet.finish(204, "A block of 256 threads also needs the 80 points around its own", alt)


def draw_marching() -> Drawing:
    sheet, left, width = Sheet(), 96, 72
    for k in range(7):
        sheet.cell((left + width * k, 4, width, 16), f"plane {k}")
    for trip in range(4):
        top = 26 + 28 * trip
        sheet.text(left - 12, top + 11, f"k = {trip + 1}", anchor="end", is_code=True)
        names = dict(enumerate(("below", "here", "above"), trip))
        for k in range(7):
            fill = FAINT if k not in names else ORANGE if k == trip + 2 or not trip else SKY
            box = left + width * k, top, width - 4, 22
            sheet.box(box, fill, names.get(k, ""), is_code=True)
    sheet.key(left, 150, {"loaded now": ORANGE, "still in a register": SKY})
    alt = "Three variables move through the planes. After the first trip, only `above` is loaded."
    return sheet.finish(160, "A marching thread loads one new plane in each trip", alt)


def _strip(
    sheet: Sheet, top: float, name: str, items: Sequence[object], fills: Sequence[str]
) -> None:
    sheet.text(292, top + 12, name, anchor="end", is_code=True)
    for p, (item, fill) in enumerate(zip(items, fills, strict=True)):
        sheet.box((300 + 30 * p, top, 28, 24), fill, item)


def draw_csr() -> Drawing:
    sheet = Sheet()
    for j in range(5):
        sheet.cell((62 + 28 * j, 4, 26, 16), j, colour=GREY)
    for i, row in enumerate(_ROWS):
        sheet.text(54, 35 + 28 * i, f"row {i}", anchor="end")
        for j in range(5):
            fill = FAINT if j not in row else ORANGE if i == 1 else PALE_BLUE
            sheet.box((62 + 28 * j, 22 + 28 * i, 26, 26), fill, row.get(j, ""))
    fills = [ORANGE if i == 1 else PALE_BLUE for i, row in enumerate(_ROWS) for _ in row]
    starts = [0, *itertools.accumulate(map(len, _ROWS))]
    _strip(sheet, 10, "starts", starts, [ORANGE if i in (1, 2) else PALE_BLUE for i in range(5)])
    for i, start in enumerate(starts):
        sheet.arrow((314 + 30 * i, 35), (300 + 30 * start, 76), GREY)
    _strip(sheet, 78, "columns", [j for row in _ROWS for j in row], fills)
    _strip(sheet, 108, "values", [value for row in _ROWS for value in row.values()], fills)
    alt = "A matrix with nine entries, and its three arrays. Row 1 is at positions 2, 3 and 4."
    return sheet.finish(142, "CSR stores the entries row after row, and where each row starts", alt)


def draw_ell() -> Drawing:
    sheet = Sheet()
    table = [[*row.values(), 0, 0][:3] for row in _ROWS]

    def paint(i: int, j: int) -> str:
        return WASTED if not table[i][j] else PALE_BLUE if j else ORANGE

    sheet.text(104, 10, "values[i, j]", anchor="middle", is_code=True)
    for i, j in _all(4, 3):
        sheet.box((62 + 28 * j, 22 + 28 * i, 26, 26), paint(i, j), table[i][j])
    for i in range(4):
        sheet.text(54, 35 + 28 * i, f"lane {i}", anchor="end")
    orders = {
        "CSR in memory": [(i, j) for i, j in _all(4, 3) if table[i][j]],
        "ELL in memory, with the left layout": [(i, j) for j, i in _all(3, 4)],
    }
    for top, (name, cells) in zip((36, 106), orders.items(), strict=True):
        sheet.text(220, top - 12, name, weight="bold")
        for p, (i, j) in enumerate(cells):
            sheet.box((220 + 30 * p, top, 28, 26), paint(i, j), table[i][j])
    sheet.key(
        62, 152, {"read in the first trip": ORANGE, "read later": PALE_BLUE, "padding": WASTED}
    )
    alt = "The first entries of four rows are apart in CSR, and are neighbours in ELL."
    return sheet.finish(162, "In ELL, the entries that a warp reads together are neighbours", alt)


def draw_numberings() -> Drawing:
    """Draw the matrix of a 3 × 3 stencil on a grid of 8 × 8 points, with three numberings."""
    sheet, side, points = Sheet(), 2.6, np.arange(64)
    near = (abs(points[:, None] // 8 - points // 8) < 2) & (
        abs(points[:, None] % 8 - points % 8) < 2
    )
    names = {1: "in the grid's order", 16: "mixed in groups of 16", 64: "all mixed"}
    for k, (window, name) in enumerate(names.items()):
        old, left = np.argsort(points // window + np.random.default_rng(0).random(64)), 22 + 204 * k
        sheet.text(left + 32 * side, 10, name, anchor="middle")
        sheet.boxes([(left, 22, 64 * side, 64 * side)], "white", GREY)
        cells = np.argwhere(near[old][:, old]).tolist()
        sheet.boxes([(left + side * j, 22 + side * i, side, side) for i, j in cells], BLUE)
    alt = "Three pictures of the entries. They lie on diagonals, in a band, and everywhere."
    note = "a grid of 8 × 8 points; each dot is an entry"
    return sheet.finish(192, "The same problem, with three numberings of its points", alt, note)


def draw_padding() -> Drawing:
    sheet, side, starts = Sheet(), 10, np.cumsum([0, *_LENGTHS])
    forms = [  # its name, the rows in a slice, the longest piece, the window that is sorted
        ("ELL", 16, None, None),
        ("sliced", 4, None, None),
        ("sliced, sorted", 4, None, 99),
        ("cut, sliced, sorted", 4, 4, 99),
    ]
    stored = []
    for k, (name, height, longest, window) in enumerate(forms):
        lengths, left = pieces(np, starts, longest, window)[2].tolist(), 10 + 154 * k
        stored.append(0)
        for n, first in enumerate(range(0, len(lengths), height)):
            own, top = lengths[first : first + height], 40 + side * first + 4 * n
            cells = _all(height, max(own))
            used = [(i, j) for i, j in cells if i < len(own) and j < own[i]]
            sheet.boxes(_squares(left, top, side, cells), WASTED)
            sheet.boxes(_squares(left, top, side, used), USEFUL)
            stored[-1] += len(cells)
        sheet.text(left, 10, name, weight="bold")
        sheet.text(left, 26, f"{stored[-1]} places")
    sheet.key(10, 242, {f"the {starts[-1]} entries": USEFUL, "padding": WASTED})
    alt = f"Sixteen rows of unequal length in four formats, which need {stored} places."
    note = "drawn with slices of 4 rows; a real slice has 32"
    return sheet.finish(256, "Slicing, sorting and cutting each remove padding", alt, note)
