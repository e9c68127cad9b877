"""Which lane holds which element of a tile that a warp multiplies on the tensor cores.

A *fragment* is the part of a tile that one lane holds in its registers. Each bit of an element's
row and column is one bit of the lane's number (`l0` to `l4`), or one bit of the element's place in
the fragment (`e0` and up). A layout lists those bits, from the lowest. In a 32-bit register, the
element with the lower place is in the lower bits.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from memcourse.tracer.limits import WARP


@dataclass(frozen=True)
class Fragment:
    rows: str
    columns: str
    tiles: str = ""  # one shape multiplies four pairs of tiles at once

    @cached_property
    def elements(self) -> int:
        """How many different elements a lane holds."""
        return 1 << (self.rows + self.columns).count("e")

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return tuple(1 << len(bits.split()) for bits in (self.tiles, self.rows, self.columns))

    @cached_property
    def places(self) -> tuple[np.ndarray, ...]:
        """The tile, the row and the column, each by place in the fragment and by lane."""
        numbers = dict(zip("el", np.indices((self.elements, WARP)), strict=True))

        def gathered(bits: str) -> np.ndarray:
            parts = (
                (numbers[bit[0]] >> int(bit[1]) & 1) << k for k, bit in enumerate(bits.split())
            )
            return sum(parts, np.zeros_like(numbers["l"]))

        return gathered(self.tiles), gathered(self.rows), gathered(self.columns)


_QUAD, _GROUP = "l0 l1", "l2 l3 l4"  # a lane's place among four neighbours, and which four
_SUMS = Fragment(f"{_GROUP} e1", f"e0 {_QUAD}")
_FOURS = "l2 l3"
_BYTES = f"e0 e1 {_QUAD}"

# These are from NVIDIA's description of PTX. The keys are a shape, and the bits of an element.
# In `D = A × B + C`, A and B are the *factors*, and C and D are the *sums*.
MMA_FACTORS = {
    ("m16n8k16", 16): {
        "a.row": Fragment(f"{_GROUP} e1", f"e0 {_QUAD} e2"),
        "b.col": Fragment(f"e0 {_QUAD} e1", _GROUP),
    },
    ("m16n8k8", 16): {"a.row": _SUMS, "b.col": Fragment(f"e0 {_QUAD}", _GROUP)},
    ("m16n8k8", 32): {
        "a.row": Fragment(f"{_GROUP} e0", f"{_QUAD} e1"),
        "b.col": Fragment(f"{_QUAD} e0", _GROUP),
    },
    ("m16n8k4", 32): {"a.row": Fragment(f"{_GROUP} e0", _QUAD), "b.col": Fragment(_QUAD, _GROUP)},
    ("m8n8k4", 16): {
        "a.row": Fragment(f"{_QUAD} l4", "e0 e1", _FOURS),
        "a.col": Fragment("e0 e1 l4", _QUAD, _FOURS),
        "b.row": Fragment(_QUAD, "e0 e1 l4", _FOURS),
        "b.col": Fragment("e0 e1", f"{_QUAD} l4", _FOURS),
    },
    ("m8n8k4", 64): {"a.row": Fragment(_GROUP, _QUAD), "b.col": Fragment(_QUAD, _GROUP)},
    ("m8n8k16", 8): {"a.row": Fragment(_GROUP, _BYTES), "b.col": Fragment(_BYTES, _GROUP)},
    ("m16n8k16", 8): {"a.row": Fragment(f"{_GROUP} e2", _BYTES), "b.col": Fragment(_BYTES, _GROUP)},
    ("m16n8k32", 8): {
        "a.row": Fragment(f"{_GROUP} e2", f"{_BYTES} e3"),
        "b.col": Fragment(f"{_BYTES} e2", _GROUP),
    },
}
MMA_SUMS = {(shape, bits): _SUMS for shape, _ in MMA_FACTORS for bits in (16, 32)} | {
    ("m8n8k4", 16): Fragment(f"{_QUAD} l4", "e0 e1 e2", _FOURS),
    ("m8n8k4", 32): Fragment("l0 e1 l4", "e0 l1 e2", _FOURS),
    ("m8n8k4", 64): Fragment(_GROUP, f"e0 {_QUAD}"),
    ("m8n8k16", 32): Fragment(_GROUP, f"e0 {_QUAD}"),
}

# NVIDIA leaves the fragments of `wmma` unspecified. These are read from the machine code that its
# assembler makes for an A100 and an H100. They are the same whether memory holds rows or columns.
_SQUARE = Fragment(f"{_GROUP} e1", f"e0 {_QUAD} e2")
WMMA = {
    "m16n16k16": {"a": _SQUARE, "b": Fragment(f"e0 {_QUAD} e1", f"{_GROUP} e2"), "c": _SQUARE},
    "m32n8k16": {
        "a": Fragment(f"{_GROUP} e1 e3", f"e0 {_QUAD} e2"),
        "b": Fragment(f"e0 {_QUAD} e1", _GROUP),
        "c": Fragment(f"{_GROUP} e1 e2", f"e0 {_QUAD}"),
    },
    "m8n32k16": {
        "a": Fragment(_GROUP, f"e0 {_QUAD} e1"),
        "b": Fragment(f"e0 {_QUAD} e2", f"{_GROUP} e1 e3"),
        "c": Fragment(f"e0 {_QUAD}", f"{_GROUP} e1 e2"),
    },
    "m16n16k8": {
        "a": Fragment(f"{_GROUP} e0", f"{_QUAD} e1"),
        "b": Fragment(f"{_QUAD} e0", f"{_GROUP} e1"),
        "c": _SQUARE,
    },
}
