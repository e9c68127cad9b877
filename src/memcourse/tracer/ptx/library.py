"""The functions that CUDA supplies when a kernel runs: `printf` and `assert`."""

import re
import struct
import sys
from collections.abc import Callable
from functools import partial

from memcourse.tracer.ptx.frames import PtxFrame
from memcourse.tracer.ptx.regions import ALIGN, Region
from memcourse.tracer.ptx.spaces import Spaces
from memcourse.tracer.ptx.syntax import Instruction
from memcourse.tracer.ptx.undefined import whole

_MOST_PRINTED = 1 << 20  # characters in one launch; a GPU's buffer has a limit too
_FORMAT = re.compile(
    r"%([-+ #0]*(?:\d{0,3})(?:\.\d{0,3})?)(hh|h|ll|l|z|t|j)?([diuxXoeEfFgGaAcsp%])"
)


def _bytes_at(spaces: Spaces, address: int, lane: int) -> bytes:
    """The bytes from an address to the end of its array, as one thread sees them."""
    if not (region := spaces.region_at(address)):
        return b""
    copy = spaces.memory.threads.block[lane] if region.space == "shared" else lane
    first = copy * region.stride + (region.start % ALIGN if region.stride else 0)
    own = region.buffer.data[first : first + region.nbytes]
    return own[max(0, address - region.start) :][:4096].tobytes()


def _text_at(spaces: Spaces, address: int, lane: int) -> str:
    return _bytes_at(spaces, address, lane).partition(b"\0")[0].decode(errors="replace")


def _formatted(text: str, packed: bytes, text_at: Callable[[int], str]) -> str:
    used = 0

    def field(found: re.Match[str]) -> str:
        nonlocal used
        flags, length, letter = found.groups("")
        if letter == "%":
            return "%"
        code = "q" if letter in "sp" or length[:1] not in "h" else "i"
        code = "d" if letter in "eEfFgGaA" else code if letter in "di" else code.upper()
        size = struct.calcsize(code)
        used += -used % size + size
        (value,) = struct.unpack(code, packed[used - size : used].ljust(size, b"\0"))
        if letter in "spaAc":
            shown = {"s": text_at, "p": hex, "c": lambda n: chr(n % 256)}.get(letter, float.hex)
            return f"%{flags}s" % shown(value)  # type: ignore[operator]
        return f"%{flags}{letter}" % value

    return _FORMAT.sub(field, text)


class Printer:
    """Writes a launch's output as it comes, up to a limit."""

    def __init__(self, *, silent: bool = False) -> None:
        self.room, self._silent = _MOST_PRINTED, silent

    def write(self, text: str) -> None:
        self.room -= len(text)
        if not self._silent:
            sys.stdout.write(text if self.room > 0 else f"{text}\n(The rest is not printed.)\n")


def trap(frame: PtxFrame, instruction: Instruction) -> None:
    memory, advice = frame.spaces.memory, "On a GPU, this ends the launch with an error."
    advice += " The compiler also puts a trap in place of code that cannot work, "
    advice += "such as `wmma` on a local or a constant array."
    what = "stops the kernel"
    memory.faults.report(
        memory.threads.fault(frame.lanes[0], "Trap", what, advice, instruction.line)
    )


def _require_values(frame: PtxFrame, address: int, at: Instruction) -> None:
    """Report an undefined value that was stored among the arguments of `printf`."""
    if not (region := frame.spaces.region_at(address)) or not region.shadow:
        return
    if doubt := region.shadow.load(region.own_bytes(frame.lanes), 1):
        frame.spaces.origins.report(whole(doubt.origins, doubt.bits.dtype), at.line)


def call(
    name: str, frame: PtxFrame, given: list[Region], at: Instruction, printer: Printer
) -> bool:
    """Call a function that has no PTX of its own. Return whether the threads go on after it."""
    spaces, memory = frame.spaces, frame.spaces.memory

    def pointer(region: Region, lane: int) -> int:
        return int.from_bytes(_bytes_at(spaces, region.start, lane), "little")

    if name == "vprintf":
        _require_values(frame, pointer(given[-1], int(frame.lanes[0])), at)
        for lane in frame.lanes.tolist():
            if printer.room <= 0:
                break
            text, values = (pointer(region, lane) for region in given[-2:])
            text_at = partial(_text_at, spaces, lane=lane)
            printer.write(_formatted(text_at(text), _bytes_at(spaces, values, lane), text_at))
        return True
    if name != "__assertfail":
        raise at.refusal(f"the function `{name}`")
    lane = int(frame.lanes[0])
    what = f"finds that `{_text_at(spaces, pointer(given[0], lane), lane)}` is false"
    advice = "On a GPU, this ends the launch with an error."
    memory.faults.report(memory.threads.fault(lane, "Failed assertion", what, advice, at.line))
    return False
