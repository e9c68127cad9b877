"""`wmma`: a warp loads, multiplies or stores whole tiles, and the assembler chooses the accesses.

The accesses here are those that it chooses for an A100 and an H100. A *line* is a row of a tile
that memory holds by rows, or a column of one that it holds by columns.

- 16-bit factors that are known to be on the chip come through `ldmatrix`.
- Other 16-bit tiles move as matrices of 8 × 8, with a request for each and a word for each lane.
- 32-bit tiles move an element for each lane, or two where those are neighbours in a line.
"""

from collections.abc import Callable

import numpy as np

from memcourse.machine.errors import Line
from memcourse.tracer.limits import WARP
from memcourse.tracer.manners import Manner
from memcourse.tracer.ptx import fragments, transfers
from memcourse.tracer.ptx.fragments import Fragment
from memcourse.tracer.ptx.frames import PtxFrame, Step, reader
from memcourse.tracer.ptx.instructions import matrices, products
from memcourse.tracer.ptx.instructions.accesses import address_reader
from memcourse.tracer.ptx.instructions.choices import items
from memcourse.tracer.ptx.spaces import MemoryUse
from memcourse.tracer.ptx.syntax import Instruction, Number
from memcourse.tracer.ptx.transfers import Value
from memcourse.tracer.ptx.types import TYPES, Type

_ALIGNED = 16  # the bytes that the machine code needs of a pointer and a stride
_ASKED = 32  # the bytes that NVIDIA's programming guide asks of a pointer
_LANES = np.arange(WARP)
_HARMLESS = {"sync", "aligned", "row", "col", "global", "shared", "shared::cta"}


def _requests(lines: np.ndarray, along: np.ndarray, width: int, by_rows: bool) -> np.ndarray:
    """By request and lane, the line and the place in it. The two tables give those by element."""
    if width == 4:
        step = 2 if along[1, 0] == 1 else 1
        return np.stack([lines[::step], along[::step]], axis=1)
    corners = np.stack([lines[::2, :1], along[::2, :1]], axis=1)
    if not by_rows:
        return corners + np.stack([_LANES // 4, _LANES % 4 * 2])
    groups = corners.reshape(-1, min(4, len(corners)), 2).swapaxes(1, 2)
    return groups[:, :, _LANES // 8 % groups.shape[2]] + np.stack([_LANES % 8, _LANES * 0])


def _is_sound(
    frame: PtxFrame, line: Line, start: np.ndarray, stride: np.ndarray, width: int, asked: int
) -> bool:
    """Report a tile that the lanes do not agree on, or that is not aligned to `asked` bytes.
    Return whether a GPU can move it."""
    spaces, per = frame.spaces, _ALIGNED // width
    starts = f"gives `wmma` {{tile}} that starts {{past}} bytes after a multiple of {asked}"
    move = f"Start each tile at a multiple of {asked // width} elements"

    def report(wrong: np.ndarray, kind: str, what: str, advice: str) -> None:
        first = int(wrong.argmax())
        region = spaces.region_at(int(start[first]))
        what = what.format(
            tile=f"a tile of `{region.buffer.name}`" if region else "a tile",
            stride=stride[first],
            past=start[first] % asked,
        )
        error = spaces.memory.threads.fault(frame.lanes[first], kind, what, advice, line)
        error.array = region.buffer.name if region else None
        spaces.memory.faults.report(error)

    if (region := spaces.region_at(int(start[0]))) and region.space not in ("global", "shared"):
        what = "gives `wmma` {tile}, which is neither in global nor in on-chip memory"
        report(start == start[0], "Out of bounds", what, "Copy the tile to a `__shared__` array.")
        return False
    by_warp = np.stack([start, stride]).reshape(2, -1, WARP)
    if (differs := (by_warp != by_warp[:, :, :1]).any(axis=0)).any():
        what = "gives `wmma` another pointer or stride for {tile} than the first lane of its warp"
        advice = "A warp moves one tile together. Compute its place from the number of the warp."
        report(differs.ravel(), "Divided warp", what, advice)
    if (wrong := stride % per != 0).any():
        what = "gives `wmma` a stride of {stride} elements for {tile}"
        advice = f"A stride must be a multiple of {_ALIGNED} bytes. Pad each row to a multiple of "
        report(wrong, "Misaligned", what, f"{advice}{per} elements.")
    elif (wrong := start % _ALIGNED != 0).any():
        advice = f"{move}, and declare an on-chip array with `alignas(32)`."
        report(wrong, "Misaligned", starts, advice)
    elif (loose := start % asked != 0).any():
        for address in np.unique(start[loose]).tolist():
            region = spaces.region_at(address)  # the compiler chooses where an on-chip one starts
            if region and region.space == "shared" and not (address - region.start) % asked:
                loose &= start != address
        if loose.any():
            advice = f"{move}. NVIDIA requires that, although a GPU may accept half of it."
            report(loose, "Misaligned", starts, advice)
    return not wrong.any()


def _meet(frame: PtxFrame) -> None:
    """No lane owns an access of `wmma`: the warp waits for all its lanes, and makes it as one."""
    memory = frame.spaces.memory
    if memory.writes_arguments:
        memory.order.warp_barrier(memory.threads.slots[frame.lanes], np.array([2**WARP - 1]))


def _transfer(instruction: Instruction, fragment: Fragment, width: int) -> Step:
    words, operands = instruction.modifiers, instruction.operands
    kind, on_chip = words[0], instruction.is_on_chip
    registers = items(operands[kind == "store"])
    lines, along = fragment.places[1:][:: 1 if "row" in words else -1]
    address = address_reader(operands[kind == "load"], on_chip=on_chip)
    given = operands[2] if len(operands) > 2 else Number(int(along.max()) + 1)
    read_stride, count = reader(given, TYPES["u32"]), fragment.elements * width // 4
    by_rows = on_chip and width == 2 and words[1] in "ab"
    requests = _requests(lines, along, width, by_rows)
    each = count // len(requests)  # the registers in a request
    use = MemoryUse(instruction.line, kind, Manner.PLAIN, 4, each, (0, 4 * each), tile="wmma")
    use = matrices.row_use(instruction, kind) if by_rows else use
    asked = min(_ASKED, (int(along.max()) + 1) * width)  # narrow tiles lie 16 bytes apart
    is_turned = width == 2 and along[1, 0] != 1
    turned: Callable[[list[Value]], list[Value]] = matrices.transposed if is_turned else list
    if len(registers) % count:
        raise ValueError(registers)

    def load(frame: PtxFrame, addresses: np.ndarray) -> list[Value]:
        if by_rows:
            return matrices.load_rows(frame, use, addresses, each)
        return transfers.load(frame, use, addresses)

    def step(frame: PtxFrame) -> None:
        matrices.require_whole_warps(frame, instruction)
        frame.require([given], instruction.line)
        start = frame.for_each_lane(address(frame))
        stride = frame.for_each_lane(read_stride(frame)).astype(np.int64)
        is_sound = _is_sound(frame, instruction.line, start, stride, width, asked)
        start, stride = start.reshape(-1, WARP), stride.reshape(-1, WARP)
        places = [(start + (line * stride + at) * width).ravel() for line, at in requests]
        _meet(frame)
        if kind == "load":  # as for any other access, a fault gives zeros
            zeros = [Value(np.zeros(len(frame.lanes), np.uint32))] * count
            values = [value for at in places for value in load(frame, at)] if is_sound else zeros
            matrices.deliver(frame, registers, turned(values) * (len(registers) // count))
        elif is_sound:
            values = turned(matrices.held(frame, registers))
            for k, at in enumerate(places):
                transfers.store(frame, use, at, values[k * each : k * each + each])
        _meet(frame)

    return step


def build(instruction: Instruction, words: list[str], kinds: list[Type]) -> Step:
    named = [word for word in instruction.modifiers if word in ("f16", "bf16", "tf32", "f32")]
    action, *rest = (w for w in instruction.modifiers if w not in _HARMLESS and w not in named)
    if action != "mma":
        (matrix, shape), (kind,) = rest, named
        fragment = fragments.WMMA[shape]["c" if matrix == "d" else matrix]
        return _transfer(instruction, fragment, products.ELEMENTS[kind].bits // 8)
    (shape,) = rest
    named = [named[0], "f16", "f16", named[1]] if len(named) == 2 else named
    return products.product(instruction, [fragments.WMMA[shape][key] for key in "cabc"], named)
