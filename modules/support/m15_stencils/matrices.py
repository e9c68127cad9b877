"""Make the lecture's sparse matrices, and convert them between formats.

`xp` is NumPy or CuPy. A matrix in CSR format is the tuple `(starts, columns, values)`. Here no row
is empty, and the columns of each row are in rising order.
"""

# An annotation would change the key of a recording, so this is written as in a notebook.
# mypy: allow-untyped-defs

import math

import numpy as np

from memcourse import CourseError, blockIdx, kernel, problem_size, threadIdx
from memcourse.machine import gpu
from memcourse.machine.errors import Unsupported


def _side():
    """Return 160, or less if a grid with that side would not fit in memory."""
    if gpu.model():
        problem = "A matrix with 160³ rows is too large for the model of a GPU."
        raise Unsupported(problem, "Use the tracer's counts, or run this on a GPU.")
    return min(160, int((problem_size(dtype=np.float32, arrays=7) / 27) ** (1 / 3)))


def _running(xp, counts):
    totals = xp.zeros(len(counts) + 1, np.int32)
    totals[1:] = xp.cumsum(counts)
    return totals


def _with_values(xp, lengths, columns):
    values = xp.random.default_rng(0).random(len(columns), np.float32)
    return _running(xp, lengths), columns, values


def grid_matrix(xp, shape=None):
    """Give each point of a 3-D grid a row, with entries for the 3 × 3 × 3 points around it."""
    shape, parts = shape or (_side(),) * 3, []
    for axis, n in enumerate(shape):
        near, step = np.arange(n)[:, None] + [-1, 0, 1], math.prod(shape[axis + 1 :])
        part = np.where((near >= 0) & (near < n), near * step, -math.prod(shape))
        parts.append(xp.asarray(part.astype(np.int32)))
    k, j, i = parts
    columns = k.reshape(-1, 1, 1, 3, 1, 1) + j.reshape(-1, 1, 1, 3, 1) + i.reshape(-1, 1, 1, 3)
    columns = columns.reshape(-1, 27)  # a neighbour outside the grid is negative
    return _with_values(xp, (columns >= 0).sum(axis=1), columns[columns >= 0])


def power_law_lengths(rows):
    """Return lengths from 9 to 65,536, with a mean near 27. A share of t ** -1.5 exceeds 9·t."""
    chances = 1 - np.random.default_rng(0).random(rows)
    return np.minimum(9 * chances ** (-1 / 1.5), min(rows // 32 + 9, 2**16)).astype(np.int32)


def power_law_matrix(xp, shape=None, reach=4096):
    """Return a matrix with as many rows as a grid's, of which a few are very long.

    A row's entries are spread at random over the `reach` columns around the diagonal.
    """
    rows = math.prod(shape or (_side(),) * 3)
    lengths = xp.asarray(power_law_lengths(rows))
    starts = _running(xp, lengths)
    columns = xp.empty(int(starts[-1]), np.int32)
    chance = xp.random.default_rng(1).random(len(columns), np.float32)
    _spread[-(-rows // 8), 256](starts, chance, reach, columns)
    return _with_values(xp, lengths, columns)


@kernel
def _spread(starts, chance, reach, columns):
    """Divide a row's range of columns into equal parts, and choose one column in each."""
    i, rows = blockIdx.x * 8 + threadIdx.x // 32, len(starts) - 1
    if i < rows:
        length = starts[i + 1] - starts[i]
        width = min(max(reach, length), rows)
        left = min(max(i - width // 2, 0), rows - width)
        for j in range(threadIdx.x % 32, length, 32):
            low, high = j * width // length, (j + 1) * width // length
            step = min(int(chance[starts[i] + j] * (high - low)), high - low - 1)
            columns[starts[i] + j] = left + low + step


@kernel
def _fill_ell(starts, columns, values, ell_columns, ell_values, is_relative):
    i = blockIdx.x * 256 + threadIdx.x
    if i < len(ell_values):
        for j in range(ell_values.shape[1]):
            p = starts[i] + j
            is_entry = p < starts[i + 1]
            ell_columns[i, j] = (columns[p] if is_entry else i) - (i if is_relative else 0)
            ell_values[i, j] = values[p] if is_entry else 0


def to_ell(xp, matrix, distances=None):
    """Return the tables of columns and of values. Padding has the value 0, on the diagonal.

    With an integer type for `distances`, the first table holds each column minus its row.
    """
    starts = matrix[0]
    shape = len(starts) - 1, int((starts[1:] - starts[:-1]).max())
    if distances:
        ends = [matrix[1][p] - xp.arange(shape[0]) for p in (starts[:-1], starts[1:] - 1)]
        if (farthest := max(int(abs(end).max()) for end in ends)) > np.iinfo(distances).max:
            problem = f"An entry is {farthest:,} columns from the diagonal."
            raise CourseError(problem, f"Use a wider type than {np.dtype(distances)}.")
    tables = xp.empty(shape, distances or np.int32, "F"), xp.empty(shape, np.float32, "F")
    _fill_ell[-(-shape[0] // 256), 256](*matrix, *tables, distances is not None)
    return tables


def pieces(xp, starts, longest=None, window=None):
    """Cut rows into pieces of up to `longest` entries, and sort each `window` of those by length.

    Return the row, the start in CSR, and the length of each piece.
    """
    row, begin, length = xp.arange(len(starts) - 1), starts[:-1], starts[1:] - starts[:-1]
    if longest:
        before = _running(xp, (length + longest - 1) // longest)
        piece = xp.arange(int(before[-1]), dtype=np.int32)
        row = xp.searchsorted(before, piece, "right") - 1
        begin = starts[row] + (piece - before[row]) * longest
        length = xp.minimum(starts[row + 1] - begin, longest)
    if window:
        order = xp.argsort(xp.arange(len(row)) // window * 2**32 - length)
        row, begin, length = row[order], begin[order], length[order]
    return row.astype(np.int32), begin, length


@kernel
def _fill_slices(begin, length, columns, values, first, new_columns, new_values):
    i = blockIdx.x * 256 + threadIdx.x
    if i < len(begin):
        for j in range(length[i]):
            p = first[i // 32] + 32 * j + i % 32
            new_columns[p], new_values[p] = columns[begin[i] + j], values[begin[i] + j]


def to_sliced(xp, matrix, longest=None, window=None):
    """Return sliced ELL: where each slice starts, each thread's row, the columns and the values."""
    row, begin, length = pieces(xp, matrix[0], longest, window)
    lengths = xp.zeros(-(-len(row) // 32) * 32, np.int32)
    lengths[: len(row)] = length
    first = _running(xp, 32 * lengths.reshape(-1, 32).max(axis=1))
    stored = xp.zeros(int(first[-1]), np.int32), xp.zeros(int(first[-1]), np.float32)
    _fill_slices[-(-len(row) // 256), 256](begin, length, *matrix[1:], first, *stored)
    return first, row, *stored


@kernel
def _renumber(old, new, columns, values, new_columns, new_values):
    i = blockIdx.x * 256 + threadIdx.x
    if i < len(old):
        for j in range(values.shape[1]):
            new_columns[i, j], new_values[i, j] = new[columns[old[i], j]], values[old[i], j]


def renumbered(xp, columns, values, group):
    """Mix the numbers of the points within each `group` of them, in a matrix in ELL format."""
    points = np.arange(len(columns))
    old = np.argsort(points // group + np.random.default_rng(0).random(len(points)))
    new = np.empty(len(points), np.int32)
    new[old] = points
    tables = xp.empty(columns.shape, np.int32, "F"), xp.empty(values.shape, np.float32, "F")
    _renumber[-(-len(old) // 256), 256](xp.asarray(old), xp.asarray(new), columns, values, *tables)
    return tables


def product(xp, matrix, x):
    """Return A·x in `float64`, from array operations alone, to check a kernel against."""
    starts, columns, values = matrix
    totals = xp.zeros(len(values) + 1)
    xp.cumsum(values * x[columns], dtype=np.float64, out=totals[1:])
    return totals[starts[1:]] - totals[starts[:-1]]
