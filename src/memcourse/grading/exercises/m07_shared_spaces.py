"""Module 07: shared spaces."""

import gc
import weakref
from dataclasses import dataclass
from typing import Any

import numpy as np

from memcourse.grading.exercises.common import ceil_div
from memcourse.grading.grader import Grader
from memcourse.grading.registry import exercise
from memcourse.kernels import trace_for
from memcourse.measuring.migration import Pages
from memcourse.memory.layouts import Layout
from memcourse.memory.views import View

_Touch = tuple[str, int, int]


def _random_touches(g: Grader, page_bytes: int) -> list[_Touch]:
    sides = g.rng.choice(["cpu", "gpu"], 6).tolist()
    starts, lengths = (g.rng.integers(1, pages * page_bytes, 6).tolist() for pages in (5, 3))
    return [(side, a, a + n) for side, a, n in zip(sides, starts, lengths, strict=True)]


@exercise("07.count_moves")
def count_moves(g: Grader, moves: Any) -> None:
    cases: list[tuple[list[_Touch], str]] = [
        ([("gpu", 0, 100)], "Can part of a page move?"),
        ([("cpu", 0, 100)], "Where do the pages start?"),
        ([("gpu", 0, 100), ("gpu", 0, 100)], "Where is the page on the second touch?"),
        ([("gpu", 0, 8), ("cpu", 8, 16)], "Is it bytes that move, or pages?"),
        ([("gpu", 0, 4096)], "Is the byte at `stop` touched?"),
        ([("gpu", 4090, 4100)], "Which page holds the first byte, and which the last?"),
    ]
    tried = [(touches, 4096, hint) for touches, hint in cases]
    hint = "Follow one page through the list. Does it move each time that the side changes?"
    tried += [(_random_touches(g, size), size, hint) for size in (4096, 65536) * 6]
    for touches, page_bytes, hint in tried:
        g.case = f"touches={touches}, page_bytes={page_bytes}"
        pages = Pages(8 * page_bytes, page_bytes)
        want = sum(pages.touch(side, np.r_[a:b:page_bytes, b - 1]) for side, a, b in touches)
        got = g.call_for_number(moves, list(touches), page_bytes)
        g.equal(got, want, "The count", hint)
    g.notes.append(f"It agrees with the lesson's model on {len(tried)} programs.")


class _LateGpu:
    """Runs each queued step as late as CUDA allows: at the next fence."""

    def __init__(self, state: np.ndarray, growth: np.ndarray) -> None:
        self.state, self.growth = state, growth
        self.launched = self.queued = self.fences = 0

    def step(self) -> None:
        self.launched += 1
        self.queued += 1

    def fence(self) -> None:
        self.state *= self.growth**self.queued
        self.queued = 0
        self.fences += 1


@exercise("07.fences")
def fences(g: Grader, simulate: Any) -> None:
    used = []
    for steps, every in [(12, 4), (23, 5), (3, 7), (40, 9)]:
        g.case = f"steps={steps}, every={every}"
        state, growth = g.random(37), g.random(37)
        want, totals = state.copy(), []
        for _ in range(steps // every):
            want *= growth**every
            totals.append(want.sum())
            want /= totals[-1]
        want *= growth ** (steps % every)
        gpu = _LateGpu(state, growth)
        got = g.call(simulate, state, gpu.step, gpu.fence, steps, every)
        g.require(got is not None, "Your function returns None.", "Return the list of totals.")
        g.require(gpu.launched == steps, f"It launched {gpu.launched} steps, not {steps}.")
        hint = "When the host looked at `state`, which steps had run? Did it then rescale in place?"
        g.equal(got, totals, "totals", hint)
        problem = f"It returned with {gpu.queued} step(s) still queued."
        g.require(not gpu.queued, problem, "What will the caller find in `state`?")
        g.equal(state, want, "state", "Does the host divide `state` itself by each total?")
        used.append((g.case, gpu.fences, steps // every + 1))
    hint = "Does a kernel need a fence to follow another kernel? Or to follow the host's writes?"
    for g.case, count, budget in used:
        g.at_most(count, budget, "fences", hint)
    g.notes.append("The host waits only when the array changes hands.")


@exercise("07.read_once", kernel=True)
def read_once(g: Grader, statistics: Any) -> None:
    for times, sensors in [(19, 101), (45, 300)]:
        g.case = f"{times} readings from each of {sensors} sensors"
        samples, mean, variance = g.given((times, sensors)), g.blank(sensors), g.blank(sensors)
        trace = g.loop(sensors, statistics, samples, mean, variance)
        g.equal(mean, samples.mean(0), "mean", "Which index is the sensor?")
        g.equal(variance, samples.var(0), "variance", "Is it the mean squared distance from mean?")
    budget = round(1.3 * (samples.nbytes + mean.nbytes + variance.nbytes))
    hint = "Every load and store in the kernel crosses. Which values could a variable hold?"
    g.at_most(trace.counts().moved_bytes, budget, "bytes over the link", hint)
    g.notes.append(f"{trace.counts().moved_bytes:,} bytes cross the link, of {budget:,} allowed.")


@dataclass
class _Allocation:
    """What a face may use of CuPy's `MemoryPointer`."""

    ptr: int


@exercise("07.numpy_face")
def numpy_face(g: Grader, face: Any) -> None:
    for shape, dtype in [((7, 5), np.float64), ((3, 11), np.int32), ((4, 3, 2), np.float32)]:
        g.case = f"shape={shape}, dtype={np.dtype(dtype)}"
        backing = g.random(4096, dtype)  # far more than is needed, so an overlong face is harmless
        memory = _Allocation(backing.ctypes.data)
        alive = weakref.ref(memory)
        array = g.call(face, memory, shape, np.dtype(dtype))
        del memory
        problem = f"It returns a {type(array).__name__}, not a NumPy array."
        g.require(isinstance(array, np.ndarray), problem)
        g.require(
            array.ctypes.data == backing.ctypes.data,
            "The array is at another address, so it is a copy and the GPU would never see it.",
            "Which of your calls makes a new array?",
        )
        g.require(array.dtype == dtype, f"The array holds {array.dtype}.", "Who is told `dtype`?")
        want = backing[: np.prod(shape)].reshape(shape, order="F")
        g.equal(array, want, "result", "Which index moves fastest in the left layout?")
        g.require(array.flags.writeable, "The array is read-only.", "The host must write to it.")
        gc.collect(1)
        g.require(
            alive() is not None,
            "The values are right, but `memory` was freed while the array still pointed into it.",
            "Once the caller drops `memory`, what still refers to it?",
        )
        del array
        if alive() is not None:
            gc.collect()
        problem = "The array is gone, and `memory` is still held: that is a leak."
        g.require(alive() is None, problem, "Can the array alone keep it alive?")
    g.notes.append("No copy, and the memory lives exactly as long as the array.")


def _push(i: int, particles: Any) -> None:
    particles[i, 0] += particles[i, 1] * particles[i, 2]


@exercise("07.own_pages")
def own_pages(g: Grader, layout_for: Any) -> None:
    for rows, page_bytes in [(1000, 4096), (333, 4096), (9001, 65536)]:
        g.case = f"rows={rows}, page_bytes={page_bytes}"
        layout = g.call(layout_for, rows, page_bytes)
        problem = f"It returns a {type(layout).__name__}, not a layout."
        g.require(isinstance(layout, Layout), problem, "`left` is one. Module 05 builds others.")
        needed = 4 * rows * 8
        g.require(
            (taken := layout.span((rows, 4)) * 8) <= needed + 4 * page_bytes,
            f"The table takes {taken:,} bytes to hold {needed:,}: more than four spare pages.",
            "Is your padding counted in elements, or in bytes? Is it per row, or per column?",
        )
        particles = View((rows, 4), layout=layout, space="shared")
        addresses, pages = 8 * layout.offsets((rows, 4)), Pages(taken, page_bytes)
        for _ in range(2):  # the first step may move pages; the second must not
            moved = pages.touch("gpu", addresses[:, :3]) + pages.touch("cpu", addresses[:, 3])
        g.require(
            not moved,
            f"{moved // 2} of the table's {ceil_div(taken, page_bytes)} pages go there and back on "
            "every step.",
            "Which pages hold both an element of the host's and one of the GPU's?",
        )
        hint = "Do neighbouring particles have their fields side by side?"
        g.packed(trace_for(min(rows, 256), _push, particles), hint)
    g.notes.append("After the first step no page moves, and the GPU's accesses are coalesced.")
