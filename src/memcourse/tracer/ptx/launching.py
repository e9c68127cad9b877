"""Prepare one launch of a compiled kernel, and trace it."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from memcourse.machine.errors import KernelError, Line
from memcourse.tracer import batches, limits
from memcourse.tracer.accesses import TracedMemory
from memcourse.tracer.arguments import Piece, Pointer
from memcourse.tracer.buffers import Target
from memcourse.tracer.faults import Faults, Words
from memcourse.tracer.jobs import Execute, Job
from memcourse.tracer.order import BARRIERS_ONLY
from memcourse.tracer.ptx.executor import Batch
from memcourse.tracer.ptx.library import Printer
from memcourse.tracer.ptx.program import PtxProgram
from memcourse.tracer.ptx.regions import Region
from memcourse.tracer.ptx.repeats import Repeating
from memcourse.tracer.ptx.spaces import LOCAL_MEMORY, Spaces, plain_name
from memcourse.tracer.ptx.undoing import Undoable
from memcourse.tracer.records import Trace
from memcourse.tracer.tally import Site, WarpTally
from memcourse.tracer.threads import Threads

_BATCH_LOCAL_BYTES = 1 << 27
_MOST_LOCAL_BYTES = 1 << 19  # for one thread, as on a GPU
_STEPS_AS_WRITTEN = 4000
_THREADS_AS_WRITTEN = 4096
_CONTENDING_THREADS = 1 << 10  # a compare-and-swap loop takes a trip for each thread of a batch


class AsWritten(NamedTuple):
    """A kernel that was compiled with no optimisation, to check its local arrays and variables."""

    program: PtxProgram
    is_suspect: bool  # so the whole launch is checked, and not only the start of its first blocks


class _OwnVariables(Undoable):
    """The memory of a kernel as it is written. The optimised kernel gives the counts and races."""

    def count(self, site: Site, ids: np.ndarray, addresses: np.ndarray) -> None:
        pass

    def watch(self, target: Target, changes: np.ndarray | None = None) -> None:
        pass


@dataclass(frozen=True)
class Compiled:
    name: str
    program: PtxProgram
    listing: Callable[[set[Line]], Iterable[Line]]
    words: Words
    names: dict[str, str] = field(default_factory=dict)  # the user's, by the compiler's
    owns_blocks: bool = False  # the compiler, not the user, shares out a block's work
    as_written: Callable[[], AsWritten | None] = lambda: None


def variable_named(program: PtxProgram, name: str, value: np.ndarray) -> str:
    """The compiler's name for a `__constant__` or `__device__` variable that can hold `value`."""
    variables = [v for v in program.module.variables.values() if v.space in ("const", "global")]
    if not (found := next((v for v in variables if plain_name(v.name) == name), None)):
        known = ", ".join(plain_name(v.name) for v in variables if v.name[0] not in "_$")
        problem = f"The source has no `__constant__` or `__device__` variable named `{name}`."
        raise KernelError(problem, f"It has: {known}." if known else "")
    if value.nbytes > (found.nbytes or 0):
        problem = f"`{name}` holds {found.nbytes:,} bytes, and was given {value.nbytes:,}."
        raise KernelError(problem, f"Check the length, and that {value.dtype} is its type.")
    return found.name


def _parameter(spaces: Spaces, pieces: list[Piece], written: set[str]) -> Region:
    packed = b""
    for piece in pieces:
        if isinstance(piece, Pointer):
            region = spaces.add(piece.name, piece.flat, itemsize=piece.flat.itemsize)
            if piece.array is not None:
                region.buffer.shape, region.buffer.strides = piece.array.shape, piece.array.strides
                region.buffer.element = piece.array.itemsize
            region.array = piece.array if spaces.memory.writes_arguments else None
            written.update(() if piece.const else [piece.name])
            piece = (region.start + piece.offset).to_bytes(8, "little")
        packed += piece
    return spaces.add("a parameter", np.frombuffer(packed, np.uint8).copy(), "param")


def _batch_threads(program: PtxProgram) -> tuple[int, bool]:
    """The threads in a batch, and whether its blocks may wait for each other."""
    most = min(batches.BATCH_THREADS, _BATCH_LOCAL_BYTES // (program.local_bytes + 1))
    swaps = [i for i in program.polls if "cas" in i.modifiers and i.operands[2] != i.operands[3]]
    if swaps and swaps == program.polls:
        return min(most, _CONTENDING_THREADS), False
    return most, bool(program.polls)


def _require_room(compiled: Compiled, launch: limits.Launch) -> None:
    program = compiled.program
    limits.require_within_bounds(compiled.name, launch, program.kernel.most_threads)
    for kind, needed, most in (
        ("fixed-size on-chip memory", program.static_bytes, limits.STATIC_ON_CHIP_BYTES),
        ("local memory for each thread", program.local_bytes, _MOST_LOCAL_BYTES),
    ):
        if needed > most:
            problem = f"`{compiled.name}` asks for {needed:,} bytes of {kind}."
            raise KernelError(problem, f"The limit is {most:,}. Make its arrays smaller.")


@dataclass(frozen=True)
class PtxJob(Job):
    compiled: Compiled
    parameters: list[list[Piece]]
    symbols: Mapping[str, np.ndarray | Pointer]  # values to start with, or the memory itself

    @property
    def blocks_wait(self) -> bool:
        return _batch_threads(self.compiled.program)[1]

    def start(
        self, memory: TracedMemory, executor: Callable[..., Batch], printer: Printer
    ) -> Execute:
        compiled = self.compiled
        program, checked = compiled.program, not compiled.owns_blocks
        names = compiled.names
        spaces = Spaces(program.module, memory, program.on_chip, names, check_on_chip=checked)
        written: set[str] = set()
        given = [_parameter(spaces, pieces, written) for pieces in self.parameters]
        if [region.nbytes for region in given] != [p.nbytes for p in program.kernel.parameters]:
            problem = f"The tracer cannot pass these arguments to `{compiled.name}`."
            raise KernelError(problem, "Pass arrays, and integers or floats.")
        for name, value in self.symbols.items():
            if isinstance(value, Pointer):
                spaces.place(variable_named(program, name, value.flat), value.flat)
                written.update(() if value.const else [name])
                continue
            data = spaces.named(variable_named(program, name, value)).buffer.data
            data[: value.nbytes] = np.frombuffer(value.tobytes(), np.uint8)
        spaces.watch(written)

        def execute(threads: Threads) -> None:
            spaces.begin()
            batch = executor(program, spaces, printer)
            batch.call(program.kernel, batch.everyone, given, 0)

        return execute

    def trace(self) -> Trace:
        batches.require_traceable(self.launch)
        hidden = self._faults_as_written(written) if (written := self.compiled.as_written()) else []
        trace = self._optimised()
        for error in () if trace.faults else hidden:
            self.faults.report(error)
        faults = tuple(self.faults.found.values())
        return replace(trace, faults=faults, by_compiler=self.compiled.owns_blocks)

    def _optimised(self) -> Trace:
        launch, compiled = self.launch, self.compiled
        given = self.faults, compiled.words, compiled.program.ordering
        if not compiled.owns_blocks:
            return self._run(TracedMemory(launch, WarpTally(), *given), Printer())
        trace = self._run(first := Repeating(launch, WarpTally(), *given), Printer())
        if not first.needs_a_second_run:
            return trace
        first.undo()
        return self._run(Repeating(launch, WarpTally(), *given, first=first), Printer(silent=True))

    def _faults_as_written(self, written: AsWritten) -> list[KernelError]:
        """The faults in a thread's own variables. This leaves the arguments as they were."""
        job = replace(self, compiled=replace(self.compiled, program=written.program))
        found, printer = Faults("collect"), Printer(silent=True)
        memory = _OwnVariables(self.launch, WarpTally(), found, job.compiled.words, BARRIERS_ONLY)
        try:
            if written.is_suspect:
                job._run(memory, printer)
            else:
                with batches.step_budget(_STEPS_AS_WRITTEN), suppress(KernelError):
                    first = min(
                        self.launch.blocks, _THREADS_AS_WRITTEN // self.launch.block_threads
                    )
                    job._run(memory, printer, [(0, first)])
        finally:
            memory.undo()
        # Registers need no alignment. Such an access was left out, so later faults mean nothing.
        errors = takewhile(lambda error: error.kind != "Misaligned", found.found.values())
        return [e for e in errors if e.kind == "No value" or e.array == LOCAL_MEMORY]

    def _run(
        self, memory: TracedMemory, printer: Printer, parts: Iterable[tuple[int, int]] = ()
    ) -> Trace:
        compiled, launch = self.compiled, self.launch
        execute = self.start(memory, Batch, printer)
        most, together = _batch_threads(compiled.program)
        parts = parts or batches.split(launch, self.on_chip, most, together=together)
        threads = (Threads(launch, *part) for part in parts)
        return batches.run(compiled.name, memory, threads, execute, compiled.listing, self.on_chip)


def prepare(
    compiled: Compiled,
    launch: limits.Launch,
    parameters: list[list[Piece]],
    faults: Faults,
    on_chip_limit: int | None = None,
    symbols: Mapping[str, np.ndarray] | None = None,
) -> PtxJob:
    _require_room(compiled, launch)
    on_chip = limits.checked_on_chip(compiled.program.static_bytes, launch, on_chip_limit)
    common = compiled.name, launch, on_chip, compiled.program.local_bytes, compiled.words, faults
    return PtxJob(*common, compiled, parameters, symbols or {})
