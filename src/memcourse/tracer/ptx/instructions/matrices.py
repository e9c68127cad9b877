"""Move matrices of 8 × 8 elements of 16 bits. A warp holds one in a register, two elements a lane.

In `ldmatrix` and `stmatrix`, eight lanes each name a row of 16 bytes. `movmatrix` transposes.
"""

from collections.abc import Callable, Sequence

import numpy as np

from memcourse.tracer.limits import WARP
from memcourse.tracer.manners import Manner
from memcourse.tracer.ptx import transfers
from memcourse.tracer.ptx.frames import PtxFrame, Step, reader, writer
from memcourse.tracer.ptx.instructions.accesses import address_reader
from memcourse.tracer.ptx.instructions.choices import items
from memcourse.tracer.ptx.spaces import MemoryUse
from memcourse.tracer.ptx.syntax import Instruction, Operand
from memcourse.tracer.ptx.transfers import Value
from memcourse.tracer.ptx.types import TYPES, U32, Type
from memcourse.tracer.ptx.undefined import Doubt, whole
from memcourse.tracer.warps import TAKE_PART, ballot


def require_whole_warps(frame: PtxFrame, instruction: Instruction) -> None:
    """After this check, each 32 successive active lanes are one warp."""
    threads = frame.spaces.memory.threads
    if len(frame.lanes) == threads.size and not threads.launch.block_threads % WARP:
        return
    if (divided := ballot(threads.slots[frame.lanes]) != 2**WARP - 1).any():
        what = f"runs `{instruction.opcode}` without its whole warp"
        lane = frame.lanes[divided.argmax()]
        raise threads.fault(lane, "Divided warp", what, TAKE_PART, instruction.line)


def held(frame: PtxFrame, registers: Sequence[Operand]) -> list[Value]:
    return [Value(frame.for_each_lane(reader(r, U32)(frame)), frame.doubt(r)) for r in registers]


def deliver(frame: PtxFrame, registers: Sequence[Operand], values: list[Value]) -> None:
    for register, (bits, doubt) in zip(registers, values, strict=True):
        writer(register, U32)(frame, bits)
        frame.set_doubt(register, doubt)


def _moved(values: list[Value], move: Callable[[np.ndarray], np.ndarray]) -> list[Value]:
    """`move` rearranges a table that has a word, a lane and a half of the word as its axes."""

    def words(parts: list[np.ndarray]) -> np.ndarray:
        halves = np.stack(parts).view(np.uint16).reshape(len(parts), -1, 2)
        return np.ascontiguousarray(move(halves)).view(np.uint32)[..., 0]

    bits = words([value.bits for value in values])
    if not any(value.doubt for value in values):
        return [Value(word) for word in bits]
    none = whole(np.zeros(len(values[0].bits), np.int64), U32.dtype)
    doubts = [value.doubt or none for value in values]
    origins = np.stack([(doubt.origins * (doubt.bits != 0))[:, None] for doubt in doubts])
    moved = zip(words([d.bits for d in doubts]), move(origins.repeat(2, 2)).max(2), strict=True)
    return [Value(word, Doubt(*doubt)) for word, doubt in zip(bits, moved, strict=True)]


def transposed(values: list[Value]) -> list[Value]:
    return _moved(values, lambda held: held.reshape(-1, 8, 8).swapaxes(1, 2).reshape(held.shape))


def _naming_rows(frame: PtxFrame, count: int) -> np.ndarray | slice:
    return slice(None) if count == 4 else np.arange(len(frame.lanes)) % WARP < 8 * count


def row_use(instruction: Instruction, kind: str) -> MemoryUse:
    return MemoryUse(instruction.line, kind, Manner.PLAIN, 4, 4, (0, 16), tile=instruction.opcode)


def load_rows(frame: PtxFrame, use: MemoryUse, addresses: np.ndarray, count: int) -> list[Value]:
    """Load one, two or four matrices, whose rows the first lanes of each warp name."""

    def to_lanes(rows: np.ndarray) -> np.ndarray:
        matrices = rows.swapaxes(0, 1).reshape(-1, count, WARP, 2)
        return matrices.swapaxes(0, 1).reshape(count, -1, 2)

    on = _naming_rows(frame, count)
    return _moved(transfers.load(frame, use, addresses[on], on), to_lanes)


def _store_rows(
    frame: PtxFrame, use: MemoryUse, addresses: np.ndarray, values: list[Value]
) -> None:
    def to_rows(lanes: np.ndarray) -> np.ndarray:
        matrices = lanes.reshape(len(values), -1, WARP, 2).swapaxes(0, 1)
        return matrices.reshape(-1, 4, 2).swapaxes(0, 1)

    on = _naming_rows(frame, len(values))
    transfers.store(frame, use, addresses[on], _moved(values, to_rows), on)


def build(instruction: Instruction, words: list[str], kinds: list[Type]) -> Step:
    if "m8n8" not in words or kinds != [TYPES["b16"]]:
        raise ValueError(words)
    first, second = instruction.operands
    turned: Callable[[list[Value]], list[Value]] = transposed if "trans" in words else list
    is_store = words[0] == "stmatrix"
    registers = items(second if is_store else first)
    if words[0] != "movmatrix":
        address = address_reader(place := first if is_store else second, on_chip=True)
        use = row_use(instruction, "store" if is_store else "load")

    def step(frame: PtxFrame) -> None:
        require_whole_warps(frame, instruction)
        if words[0] == "movmatrix":
            deliver(frame, registers, turned(held(frame, [second])))
            return
        addresses = frame.for_each_lane(address(frame))
        if doubt := frame.doubt(getattr(place, "base", None)):  # other lanes may give anything
            frame.spaces.origins.report(doubt.part(_naming_rows(frame, len(registers))), use.line)
        if is_store:
            _store_rows(frame, use, addresses, turned(held(frame, registers)))
        else:
            deliver(frame, registers, turned(load_rows(frame, use, addresses, len(registers))))

    return step
