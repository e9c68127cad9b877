import numpy as np

from memcourse import Layout, blockIdx, kernel, left, right, threadIdx
from tests import answers
from tests.answers import advised, wrong


def plane_sum(u, k, j, i):
    total = np.float32(0)
    for n in range(9):
        total += u[k, j + n // 3, i + n % 3]
    return total


def marching(reuses=True, shifts=True, planes=16):
    @kernel
    def box_sum(u, out):
        i, j, first = blockIdx.x * 32 + threadIdx.x, blockIdx.y * 4 + threadIdx.y, blockIdx.z * 16
        if j >= out.shape[1] or i >= out.shape[2]:
            return
        below, here = plane_sum(u, first, j, i), plane_sum(u, first + 1, j, i)
        for k in range(first, min(first + planes, len(out))):
            if not reuses:
                below, here = plane_sum(u, k, j, i), plane_sum(u, k + 1, j, i)
            above = plane_sum(u, k + 2, j, i)
            out[k, j, i] = below + here + above
            below, here = here if shifts else below, above

    return box_sum


advised("15.box_sum", marching(reuses=False), "the budget is 11", marching())
wrong("15.box_sum", "Which three planes")(marching(shifts=False))
wrong("15.box_sum", "were skipped")(marching(planes=8))


def columns_of(multiple):
    return Layout(
        lambda i, j, rows, width: i + j * -(-rows // multiple) * multiple,
        lambda rows, width: -(-rows // multiple) * multiple * width,
    )


def in_groups(i, j, rows, width):
    return (i // 8 * width + j) * 8 + i % 8


advised("15.ell", right, "Add one to `i`", left, "start of a sector", columns_of(8))
wrong("15.ell", "start of a sector")(columns_of(4))
wrong("15.ell", "The span is 96; the budget is 24")(columns_of(32))
wrong("15.ell", "outside its span")(Layout(in_groups))
answers.right("15.ell")(Layout(in_groups, lambda rows, width: (rows + 7) // 8 * 8 * width))


def starts(lengths):
    widths = np.pad(lengths, (0, -len(lengths) % 8)).reshape(-1, 8).max(axis=1)
    return [0, *np.cumsum(8 * widths)]


def starts_with_a_short_last_slice(lengths):
    slices = np.split(lengths, range(8, len(lengths), 8))
    return np.cumsum([0, *(len(rows) * rows.max() for rows in slices)])


def offset(i, j, first):
    number, lane = divmod(i, 8)
    return first[number] + lane + j * 8


def row_after_row(i, j, first):
    return first[i // 8] + i % 8 * (first[i // 8 + 1] - first[i // 8]) // 8 + j


answers.right("15.sliced", offset)(starts)
wrong("15.sliced", "a last slice with fewer rows", offset)(starts_with_a_short_last_slice)
wrong("15.sliced", r"shape \(3,\)", offset)(lambda lengths: starts(lengths)[:-1])
wrong("15.sliced", "not hold integers", offset)(lambda lengths: np.array(starts(lengths), float))
wrong("15.sliced", "in several sectors", row_after_row)(starts)
wrong("15.sliced", "Which row of its own", lambda i, j, first: first[i // 8] + 8 * j + i)(starts)
wrong("15.sliced", "and so is entry", lambda i, j, first: first[i // 8] + j + i % 8)(starts)


def by_window(sign):
    return lambda lengths, window: np.lexsort((sign * lengths, np.arange(len(lengths)) // window))


advised("15.sort_rows", by_window(1), "last, partly empty slice", by_window(-1))
wrong("15.sort_rows", "in another window")(lambda lengths, n: np.argsort(-lengths, kind="stable"))
wrong("15.sort_rows", "are enough")(lambda lengths, window: np.arange(len(lengths)))
wrong("15.sort_rows", "not in `order`")(lambda lengths, n: by_window(-1)(lengths, n) % n)


def renumbering(key, table=lambda columns, order: np.argsort(order)[columns[order]]):
    def renumber(points, columns):
        order = np.argsort(key(*points.T), kind="stable")
        return order, table(columns, order)

    return renumber


def by_rows(down, across):
    return down * (across.max() + 1) + across


answers.right("15.renumber")(renumbering(by_rows))
answers.right("15.renumber")(renumbering(lambda down, across: by_rows(across, down)))
wrong("15.renumber", "the budget is 8")(renumbering(lambda down, across: 0 * down))
wrong("15.renumber", "What turns it back")(renumbering(by_rows, lambda old, order: old[order]))
wrong("15.renumber", "turns it back")(renumbering(by_rows, lambda old, order: order[old[order]]))
wrong("15.renumber", "two arrays")(lambda points, columns: np.lexsort(points.T))
