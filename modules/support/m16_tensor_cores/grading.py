"""Module 16: swizzles, the addresses of a fragment, the waits of a pipeline, and its stages."""

import re
from typing import Any

import numpy as np

from memcourse import Grader, exercise
from memcourse.grading.common import require_cpp, stored_once
from memcourse.grading.verdicts import Wrong, later
from memcourse.kernels.cuda_kernels import CudaKernel, cuda_kernel
from memcourse.kernels.launching import trace
from memcourse.machine.errors import KernelError
from memcourse.memory.layouts import Layout
from memcourse.support.m16_tensor_cores import diagrams

_draw_banks = later(diagrams.draw_banks)
_USE = re.compile(r"total\s*\+=\s*stages\s*\[\s*n\s*%\s*3\s*\]\s*\[\s*127\s*-\s*t\s*\]\s*;")


def _wavefronts(offsets: np.ndarray) -> int:
    """For eight lanes that each access one chunk. The banks are eight chunks wide."""
    return int(np.bincount(offsets.ravel() % 8).max())


@exercise("16.swizzle")
def swizzle(g: Grader, layout: Any) -> None:
    g.require(isinstance(layout, Layout), "This is not a layout.", "Pass `Layout(offset)`.")
    for rows in 8, 24, 128, 264:
        g.case, span = f"a tile of {rows} rows", layout.span((rows, 4))
        hint = "Can the chunks of a row change places, so that no padding is needed?"
        g.require(
            span <= rows * 4, f"The span is {span}, and the tile has {rows * 4} chunks.", hint
        )
        layout.validate((rows, 4))
        offsets = layout.offsets((rows, 4))
        for top, chunk in np.ndindex(rows // 8, 4):
            if (cost := _wavefronts(offsets[8 * top : 8 * top + 8, chunk])) > 1:
                where = f"chunk {chunk} of rows {8 * top} to {8 * top + 7}"
                hint = "Which rows start in the same bank? Do those rows have different orders?"
                picture = _draw_banks(layout, chunk=chunk, shape=(rows, 4), top=8 * top)
                raise Wrong(f"Reading {where} takes {cost} wavefronts, not 1.", hint, picture)
        for top in range(0, rows, 2):
            cost = _wavefronts(offsets[top : top + 2])
            problem = f"Storing rows {top} and {top + 1} takes {cost} wavefronts, not 1."
            g.require(cost == 1, problem, "Do those two rows still fill one line of 128 bytes?")
    g.evidence = _draw_banks(layout, shape=(8, 4))
    g.notes.append("Neither reading nor storing has a bank conflict, and there is no padding.")


@exercise("16.transpose", kernel=True)
def transpose(g: Grader, transpose: Any) -> None:
    for rows, cols in (32, 32), (64, 96):
        g.case = f"a is {rows} × {cols}"
        a, out = g.given((rows, cols), np.float32), g.blank((cols, rows), np.float32)
        traced = g.launch(transpose, (cols // 32, rows // 32), (32, 32), a, out)
        g.equal(out, a.T, "out", "Do the store and the load find an element with the same formula?")
        stored_once(g, traced, out, "How many elements of `out` belong to one thread?")
    problem = f"The values are correct, but a block has {traced.on_chip_bytes:,} bytes on the chip"
    hint = "Can the elements of a row change places, so that no padding is needed?"
    g.require(traced.on_chip_bytes <= 4096, f"{problem}; the budget is 4,096.", hint)
    g.coalesced(traced, "Does `threadIdx.x` choose the last index of both arrays?", spare=0)
    g.conflict_free(traced, "Does each of the 32 rows store its elements in a different order?")


@exercise("16.fragment", kernel=True)
def fragment(g: Grader, fragments: Any) -> None:
    require_cpp(g, fragments)
    g.case = "3 tiles"
    pairs = g.protect(g.rng.permutation(3 * 512).astype(np.uint32))
    out = g.blank((3, 4, 32, 4), np.uint32)
    traced = g.launch(fragments, 3, 32, pairs, out)
    # The axes are the tile, the upper or lower half, its row, the part, its chunk, and the pair.
    want = pairs.reshape(3, 2, 8, 4, 2, 4).transpose(0, 3, 2, 5, 1, 4).reshape(out.shape)
    hint = "Which row and which chunk must lane 8 name? Where did the first loop store that chunk?"
    g.equal(out, want, "out", hint)
    loads = traced.shared_loads.requests / 12
    problem = f"The values are correct, but a fragment takes {loads:g} loads from the chip, not 1."
    g.require(loads == 1, problem, "Does one call of `load_fragment` fill all of `f`?")
    g.conflict_free(traced, "Is the tile still swizzled?")


def _is_still_arriving(answer: CudaKernel, ahead: int) -> bool:
    """Read a later tile where the answer uses tile 4. That is a fault while its copy runs."""
    source = _USE.sub(f"if (n == 4) total += stages[(n + {ahead}) % 3][t];", answer.source)
    name = re.findall(r"__global__\s+void\s+(\w+)", source)[-1]
    arguments = np.ones(8 * 128, np.float32), np.zeros(128, np.float32), np.int32(8)
    found = trace(cuda_kernel(source, name, answer.options), 1, 128, arguments, faults="collect")
    return any(fault.kind == "Unfinished copy" for fault in found.faults)


@exercise("16.waits", kernel=True)
def waits(g: Grader, add_tiles: Any) -> None:
    require_cpp(g, add_tiles)
    for tiles in 1, 2, 3, 10:
        g.case = f"{tiles} tile{'s' * (tiles > 1)} for each block"
        a, out = g.given((2, tiles, 128), np.float32), g.blank((2, 128), np.float32)
        try:
            traced = g.launch(add_tiles, 2, 128, a, out, np.int32(tiles))
        except KernelError as error:
            if error.kind in ("Unfinished copy", "Race"):
                error.advice = (
                    "Which of a thread's groups holds tile `n`, and how many are newer? When do "
                    "the others know that it has arrived? "
                    "Who may still read the stage of a new copy?"
                )
            raise
        g.equal(out, a.sum(axis=1)[:, ::-1], "out", "Is every tile copied before it is used?")
    problem = "The values are correct, but some elements of `a` are loaded more than once."
    g.require(traced.global_loads.elements <= a.size, problem, "Which one tile is new in a trip?")
    problem = "The line that adds to `total` has changed, so the checker cannot find it."
    g.require(_USE.search(add_tiles.source), problem, "Can you restore that line?")
    for ahead in 1, 2:
        problem = f"The values are correct, but tile `n + {ahead}` is not being copied"
        hint = "Has its copy started by then? Does a wait cover more groups than it must?"
        g.require(_is_still_arriving(add_tiles, ahead), f"{problem} while tile `n` is used.", hint)
    g.notes.append("There is no race, and two tiles arrive while one is used.")


@exercise("16.stages")
def stages(g: Grader, most_stages: Any) -> None:
    cases = [
        (128, 128, 64, 228 << 10, 2),
        (128, 256, 64, 164 << 10, 1),
        (256, 256, 64, 64 << 10, 1),
    ]
    cases += [
        (128, 128, 64, 228 << 10, 1),
        (128, 256, 64, 100 << 10, 1),
        (64, 16, 32, 100 << 10, 4),
    ]
    for rows, cols, depth, blocks in (128, 128, 64, 1), (64, 192, 32, 3):
        exactly = blocks * (3 * (rows + cols) * depth * 2 + 1024)
        cases += [(rows, cols, depth, size, blocks) for size in (exactly, exactly - 1)]
    for rows, cols, depth, size, blocks in cases:
        g.case = f"rows={rows}, cols={cols}, depth={depth}, on_chip_bytes={size}, blocks={blocks}"
        got = g.integer(g.call(most_stages, rows, cols, depth, size, blocks))
        stage = (rows + cols) * depth * 2
        used = blocks * (got * stage + 1024)
        problem = f"With {got} stages the blocks need {used:,} bytes, and there are {size:,}."
        hint = "How many bytes do both tiles take? What else does each block need?"
        g.require(used <= size, problem, hint)
        problem = f"Your function returns {got}, and at least one more stage would fit."
        g.require(used + blocks * stage > size, problem, "How many bytes has one `float16`?")
