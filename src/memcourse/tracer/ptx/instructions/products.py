"""`mma`: the lanes of a warp bring the fragments of three tiles, and compute `A × B + C`."""

import numpy as np

from memcourse.tracer.limits import WARP
from memcourse.tracer.ptx import fragments
from memcourse.tracer.ptx.fragments import Fragment
from memcourse.tracer.ptx.frames import PtxFrame, Step, reader, writer
from memcourse.tracer.ptx.instructions.choices import items
from memcourse.tracer.ptx.instructions.matrices import require_whole_warps
from memcourse.tracer.ptx.syntax import Instruction, Operand
from memcourse.tracer.ptx.types import BITS, TYPES, U32, U64, Type
from memcourse.tracer.ptx.undefined import Doubt

ELEMENTS = {name: TYPES[name] for name in ("f16", "bf16", "f32", "f64", "s8", "u8", "s32")}
ELEMENTS["tf32"] = TYPES["f32"]
_TF32 = np.uint32(0xFFFFE000)  # the last 13 bits are ignored
_INTEGERS = np.iinfo(np.int32)


class Tile:
    """One operand of a product. Its arrays have the warp, the tile, the row and the column as axes.

    Registers beyond the fragment's own repeat those, and a product does not read them.
    """

    def __init__(self, operand: Operand, fragment: Fragment, kind: str) -> None:
        self._kind, self._is_tf32, self._shape = ELEMENTS[kind], kind == "tf32", fragment.shape
        self._word = U64 if kind == "f64" else U32
        self._parts = parts = self._word.bits // self._kind.bits  # the elements in a register
        self._registers = items(operand)[: fragment.elements // parts]
        if len(self._registers) * parts != fragment.elements:
            raise ValueError(operand)
        self._reads = [reader(register, self._word) for register in self._registers]
        places = np.ravel_multi_index(fragment.places, self._shape)
        self._places = places.reshape(-1, parts, WARP).swapaxes(1, 2).ravel()
        self._holders = np.argsort(self._places)

    def _arranged(self, held: np.ndarray) -> np.ndarray:
        """Make tiles from a table with a row for each register."""
        by_warp = held.reshape(len(held), -1, WARP * self._parts).swapaxes(0, 1)
        return by_warp.reshape(len(by_warp), -1)[:, self._holders].reshape(-1, *self._shape)

    def _shared_out(self, tiles: np.ndarray) -> np.ndarray:
        """The reverse of `_arranged`."""
        by_warp = tiles.reshape(len(tiles), -1)[:, self._places]
        held = by_warp.reshape(len(tiles), len(self._registers), -1).swapaxes(0, 1)
        return np.ascontiguousarray(held).reshape(len(held), -1)

    def _elements(self, words: np.ndarray) -> np.ndarray:
        return words.view(BITS[self._kind.bits])

    def values(self, frame: PtxFrame) -> np.ndarray:
        words = np.empty((len(self._reads), len(frame.lanes)), self._word.dtype)
        for row, read in zip(words, self._reads, strict=True):
            row[:] = read(frame)
        bits = self._arranged(self._elements(words))
        return self._kind.values(bits & _TF32 if self._is_tf32 else bits).astype(np.float64)

    def origins(self, frame: PtxFrame) -> np.ndarray:
        """The origin of each undefined element, and zero for the others."""
        origins = np.zeros((len(self._reads), len(frame.lanes) * self._parts), np.int64)
        for row, doubt in zip(origins, map(frame.doubt, self._registers), strict=True):
            if doubt:
                row[:] = doubt.origins.repeat(self._parts) * (self._elements(doubt.bits) != 0)
        return self._arranged(origins)

    def write(self, frame: PtxFrame, values: np.ndarray) -> None:
        words = self._shared_out(values.astype(self._kind.dtype)).view(self._word.dtype)
        for register, row in zip(self._registers, words, strict=True):
            writer(register, self._word)(frame, row)

    def put_in_doubt(self, frame: PtxFrame, origins: np.ndarray) -> None:
        for register, row in zip(self._registers, self._shared_out(origins), strict=True):
            bits = ~np.zeros((), BITS[self._kind.bits]) * (row != 0)
            doubt = Doubt(bits.view(self._word.dtype), row.reshape(-1, self._parts).max(axis=1))
            frame.set_doubt(register, doubt)


def product(instruction: Instruction, layouts: list[Fragment], kinds: list[str]) -> Step:
    """The layouts and the kinds of element are those of D, A, B and C, in that order."""
    d, a, b, c = (Tile(*each) for each in zip(instruction.operands, layouts, kinds, strict=True))
    names = {*instruction.reads, *instruction.writes}
    are_whole, saturates = kinds[0] == "s32", "satfinite" in instruction.modifiers
    if {kinds[0], kinds[3]} - {"f16", "f32", "f64", "s32"} or saturates > are_whole:
        raise ValueError(kinds)

    def step(frame: PtxFrame) -> None:
        require_whole_warps(frame, instruction)
        values = a.values(frame) @ b.values(frame) + c.values(frame)
        if are_whole:  # without `satfinite`, a sum that is too large wraps around
            values = values.clip(_INTEGERS.min, _INTEGERS.max) if saturates else values.astype("i8")
        if frame.doubts and not frame.doubts.keys().isdisjoint(names):
            # A factor of zero does not make an undefined one harmless, since that may be a NaN.
            rows = a.origins(frame).max(axis=3, keepdims=True)
            columns = b.origins(frame).max(axis=2, keepdims=True)
            d.put_in_doubt(frame, np.maximum(np.maximum(rows, columns), c.origins(frame)))
        d.write(frame, values)

    return step


def build(instruction: Instruction, words: list[str], kinds: list[Type]) -> Step:
    named = [word for word in instruction.modifiers if word in ELEMENTS]
    known = *named, "sync", "aligned", "satfinite", "rn"
    others = (word for word in instruction.modifiers if word not in known)
    shape, of_a, of_b = sorted(others, key=lambda word: word in ("row", "col"))
    d, a, _, c = (ELEMENTS[kind].bits for kind in named)
    factors, sums = fragments.MMA_FACTORS[shape, a], fragments.MMA_SUMS
    layouts = [sums[shape, d], factors[f"a.{of_a}"], factors[f"b.{of_b}"], sums[shape, c]]
    return product(instruction, layouts, named)
