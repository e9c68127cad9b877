"""Measure a GPU with the kernels of microbenchmarks.cu, and give the figures of a device file."""

import datetime
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from memcourse.machine import gpu
from memcourse.machine.errors import CourseError, Unsupported
from memcourse.measuring.timer import time_it
from memcourse.models.estimates import devices, system

SOURCE = Path(__file__).with_name("microbenchmarks.cu")
_BLOCK = 256
_CHUNK = 64 * _BLOCK  # the bytes that one block of a stream moves
_LINE = 128
_MOST_BYTES = 1 << 30
_MEASURED = "measured by `memcourse calibrate` on "
# It takes a kernel's name, blocks, threads, size, step and trips, and returns seconds.
Timer = Callable[[str, int, int, int, int, int], float]
Figures = Iterator[tuple[str, Any]]


def _power_of_two(most: int) -> int:
    return 1 << most.bit_length() - 1


def _edge(curve: dict[int, float]) -> int:
    """The largest size whose cost is nearer to that of the smallest than to that of the largest."""
    costs = list(curve.values())
    middle = (min(costs) + costs[-1]) / 2
    return max((size for size, cost in curve.items() if cost <= middle), default=min(curve))


class Calibration:
    """`facts` are CUDA's properties of the device. The kernels work on `nbytes` of memory."""

    def __init__(self, timer: Timer, facts: dict[str, Any], nbytes: int) -> None:
        self._timer, self._facts, self._nbytes = timer, facts, nbytes
        self._in_l2 = _power_of_two(facts["l2CacheSize"] // 4)
        self._full = facts["multiProcessorCount"] * facts["maxThreadsPerMultiProcessor"] // _BLOCK
        for _ in range(10):  # an idle GPU has a slow clock
            timer("float32", self._full, _BLOCK, 0, 0, 1000)
        self._fixed = timer("nothing", 1, 32, 0, 0, 0)

    def _seconds(
        self,
        name: str,
        blocks: int,
        size: int = 0,
        step: int = 0,
        trips: int = 1,
        threads: int = _BLOCK,
    ) -> float:
        """The time of a launch, less the time that every launch takes."""
        return max(self._timer(name, blocks, threads, size, step, trips) - self._fixed, 1e-9)

    def _stream(self, name: str, nbytes: int) -> float:
        """Bytes a second, in going round and round `nbytes` of data."""
        return self._nbytes / self._seconds(name, self._nbytes // _CHUNK, nbytes // _CHUNK)

    def _words(self, name: str, nbytes: int, step: int = 0, count: int = 1 << 24) -> float:
        """Words a second, for single words within `nbytes` of data."""
        return count / self._seconds(name, count // (4 * _BLOCK), nbytes // 4 - 1, step)

    def _requests(
        self, name: str, each_trip: int, step: int = 1, trips: int = 128, size: int = 0
    ) -> float:
        """Instructions of a whole warp a second, with every multiprocessor full."""
        warps = self._full * _BLOCK // 32
        return warps * each_trip * trips / self._seconds(name, self._full, size, step, trips)

    def _trip(self, name: str, threads: int = 1, trips: int = 4096, size: int = 0) -> float:
        """The seconds that one more trip takes, in a single block."""
        short, long = (self._seconds(name, 1, size, 1, n, threads) for n in (trips, 2 * trips))
        return (long - short) / trips

    def _latency(self, nbytes: int, step: int = 1) -> float:
        lines = nbytes // _LINE
        self._seconds("link_lines", -(-lines // _BLOCK), lines, step)
        return self._trip("follow_lines")

    def _limits(self) -> Figures:
        yield "multiprocessors", self._facts["multiProcessorCount"]
        yield "resident_threads", self._facts["maxThreadsPerMultiProcessor"]
        yield "resident_blocks", self._facts["maxBlocksPerMultiProcessor"]
        yield "registers", self._facts["regsPerMultiprocessor"]
        yield "on_chip_bytes", self._facts["sharedMemPerMultiprocessor"]
        yield "on_chip_bytes_per_block", self._facts["sharedMemPerBlockOptin"]
        yield "launch_seconds", self._fixed
        yield "block_rate", (1 << 20) / self._seconds("nothing", 1 << 20, threads=32)
        yield "warp_rate", (32 << 16) / self._seconds("nothing", 1 << 16, threads=1024)

    def _dram(self) -> Figures:
        everything, half = self._nbytes, self._nbytes // _CHUNK // 2
        yield "dram_read_rate", self._stream("read_stream", everything)
        yield "dram_write_rate", self._stream("write_stream", everything)
        yield "dram_copy_rate", everything / self._seconds("copy_stream", half, half)
        yield "dram_random_read_rate", self._words("read_words", everything)
        yield "dram_random_write_rate", self._words("write_words", everything)
        for kind in ("read", "write"):
            rates = {
                apart: self._words(f"{kind}_words", everything, apart // 4, everything // apart)
                for apart in (8, 32, 64, 128, 256)
            }
            yield f"dram_{kind}s_by_stride", rates

    def _caches(self) -> Figures:
        sizes = [self._facts["l2CacheSize"] * eighths // 8 for eighths in (*range(1, 11), 12, 16)]
        rates = {size: self._stream("read_stream", size) for size in sizes}
        yield "read_rate_by_bytes", rates
        yield "l2_bytes", _edge({size: 1 / rate for size, rate in rates.items()})
        yield "l2_read_rate", self._stream("read_stream", self._in_l2)
        yield "l2_write_rate", self._stream("write_stream", self._in_l2)
        yield "l2_random_read_rate", self._words("read_words", self._in_l2)
        yield "l2_random_write_rate", self._words("write_words", self._in_l2)
        alone = self._seconds("read_stream", 1, self._in_l2 // (64 * 1024), 0, 256, threads=1024)
        yield "multiprocessor_read_rate", 256 * 64 * 1024 / alone
        waits = {kib << 10: self._latency(kib << 10) for kib in (8, *range(16, 257, 16), 512)}
        yield "latency_by_bytes", waits
        yield "l1_bytes", _edge(waits)
        yield "l1_rate", self._requests("read_l1", 16)
        yield "l1_line_rate", 32 * self._requests("read_l1", 16, step=33, trips=16)
        yield "l1_one_bank_rate", 32 * self._requests("read_l1", 16, step=32, trips=16)
        yield "on_chip_rate", self._requests("read_on_chip", 16)
        yield "on_chip_latency", self._trip("follow_on_chip")
        yield "l1_latency", waits[8 << 10]
        yield "l2_latency", waits[512 << 10]
        yield "dram_latency", self._latency(self._nbytes, step=17)

    def _instructions(self) -> Figures:
        yield "float32_rate", (float32 := self._requests("float32", 128))
        yield "issue_rate", max(float32, self._requests("both_kinds", 256, trips=64))
        for name in ("integer", "float64", "special"):
            yield f"{name}_rate", self._requests(name, 128, trips=32)
        if (self._facts["major"], self._facts["minor"]) >= (7, 5):
            yield "tensor_rate", 16 * 8 * 16 * self._requests("tensor", 32)
        yield "instruction_latency", self._trip("one_chain", 32, 256) / 128
        yield "barrier_latency", self._trip("barriers", _BLOCK, 256) / 16

    def _atomics(self) -> Figures:
        for kind, name in (("integer", "count"), ("float", "add")):
            yield f"{kind}_atomic_one_address_rate", self._words(f"{name}_words", 4, count=1 << 20)
            yield f"on_chip_{kind}_atomic_rate", self._requests(f"{name}_on_chip", 16, trips=16)
            contended = self._requests(f"{name}_on_chip", 16, step=0, trips=2)
            yield f"on_chip_{kind}_atomic_one_address_rate", 32 * contended
        yield "atomic_random_rate", self._words("count_words", self._in_l2)
        yield "atomic_coalesced_rate", self._words("add_words", self._in_l2, step=1)
        sizes = (32, 128, 1024, 1 << 14, 1 << 18, self._nbytes)
        yield "atomic_rate_by_bytes", {n: self._words("count_words", n, 0, 1 << 22) for n in sizes}
        runs = (1, 2, 4, 8, 16, 32, 128, 256, 1024)
        yield "atomic_rate_by_run", {n: self._words("add_runs", self._in_l2, n) for n in runs}

    def _storage(self) -> Figures:
        sizes = [1 << bits for bits in range(10, 17)]
        rates = {n: self._requests("read_constant", 8, 32, size=n // 4 - 1) for n in sizes}
        yield "constant_rate_by_bytes", rates
        yield "constant_together_rate", self._requests("read_constant_together", 16)
        yield "constant_latency", self._trip("follow_constant", size=255)
        yield "constant_miss_latency", self._trip("follow_constant", size=4095)
        yield "local_write_rate", 128 * self._requests("write_local", 8, 32, size=15)
        sectors = 4 * 16 * (1 - (15 / 16) ** 8)  # 8 lanes share a sector, if they choose one word
        yield "local_random_write_rate", sectors * self._requests("write_local", 8, size=15)

    def figures(self) -> dict[str, Any]:
        parts = self._limits(), self._dram(), self._caches(), self._instructions(), self._atomics()
        source = f"{_MEASURED}{datetime.date.today()}"
        about = {"name": self._facts["name"].decode(), "source": source}
        return about | {name: value for part in (*parts, self._storage()) for name, value in part}


def doubts(figures: dict[str, Any]) -> list[str]:
    """Name the figures that cannot be right, as happens when another program uses the GPU."""
    numbers = {name: value for name, value in figures.items() if isinstance(value, int | float)}
    found = [f"{name} is {value:g}" for name, value in numbers.items() if not 0 < value < 1e15]
    for less, more in (
        ("l1_latency", "l2_latency"),
        ("l2_latency", "dram_latency"),
        ("dram_read_rate", "l2_read_rate"),
        ("dram_random_read_rate", "l2_random_read_rate"),
        ("constant_latency", "constant_miss_latency"),
        ("l1_bytes", "l2_bytes"),
        ("special_rate", "issue_rate"),
        ("float64_rate", "issue_rate"),
        ("on_chip_rate", "issue_rate"),
        ("l1_rate", "issue_rate"),
    ):
        if figures[less] >= figures[more]:
            found.append(f"{less} is not less than {more}")
    return found


def earlier_figures(path: Path) -> dict[str, Any]:
    """Read a file that `calibrate` has written."""
    advice = "Give a file from `memcourse calibrate`, or measure all the figures into a new one."
    figures = devices.figures_in(path, advice)
    if not str(figures.get("source")).startswith(_MEASURED):
        raise CourseError(f"The figures in {path} were not measured by `calibrate`.", advice)
    return figures


def completed(earlier: dict[str, Any], now: dict[str, Any]) -> dict[str, Any]:
    """Keep the earlier figures, add those that they lack, and note when each was added."""
    if earlier.get("name") != now["name"]:
        problem = f"The file is for {earlier.get('name')}, and this GPU is {now['name']}."
        raise CourseError(problem, "Figures of different GPUs cannot share a file.")
    added = {name: value for name, value in now.items() if name not in earlier}
    merged = earlier | added
    more = {name: value for name, value in now["system"].items() if name not in merged["system"]}
    sources = {f"{name}_source": now["source"] for name in (*added, *more)}
    return merged | sources | {"system": merged["system"] | more}


def as_toml(figures: dict[str, Any]) -> str:
    def text(value: Any) -> str:
        return f"{value:.3e}" if isinstance(value, float) else json.dumps(value)

    lines = ["# A device for `estimate`. Times are in seconds, and rates are for one second."]
    curves = {name: value for name, value in figures.items() if isinstance(value, dict)}
    lines += [f"{name} = {text(value)}" for name, value in figures.items() if name not in curves]
    for name, curve in curves.items():
        lines += ["", f"[{name}]", *(f"{key} = {text(value)}" for key, value in curve.items())]
    return "\n".join(lines) + "\n"


def calibrate() -> dict[str, Any]:
    """Measure the GPU that CuPy is using."""
    if reason := gpu.why_not():
        advice = "`estimate` needs no GPU: it comes with the files of several devices."
        raise Unsupported(f"Calibrating needs a GPU: {reason}.", advice)
    import cupy

    facts = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.runtime.getDevice())
    nbytes = min(_MOST_BYTES, _power_of_two(gpu.free_bytes() // 2 + 1))
    if nbytes < 4 * facts["l2CacheSize"]:
        problem = "The GPU has too little free memory to measure its DRAM."
        raise Unsupported(problem, "Stop the other programs that use it.")
    module = cupy.RawModule(code=SOURCE.read_text(encoding="utf-8"), options=("--std=c++17",))
    data = cupy.empty(nbytes // 4, np.uint32)

    def timer(name: str, blocks: int, threads: int, *numbers: int) -> float:
        arguments = data, *map(np.uint32, numbers)
        return time_it(
            module.get_function(name), (blocks,), (threads,), arguments, repeats=7
        ).median

    timer("write_stream", nbytes // _CHUNK, _BLOCK, nbytes // _CHUNK, 0, 1)  # zeros can be faster
    return Calibration(timer, facts, nbytes).figures() | {"system": system.measured()}
