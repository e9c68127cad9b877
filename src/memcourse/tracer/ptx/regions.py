"""One array or variable of a PTX kernel, with its range of addresses."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from memcourse.tracer.buffers import Buffer
from memcourse.tracer.ptx.types import BITS
from memcourse.tracer.ptx.undefined import Shadow, whole

ALIGN = 16
_FAR_OUTSIDE = 1 << 28  # elements
_NEARBY = 1 << 32  # bytes


@dataclass(eq=False)
class Region:
    """`space` is "global", "shared", "const" (one copy) or "local" (one for each thread)."""

    space: str
    buffer: Buffer  # of bytes
    zero: int  # the address at which its range of addresses starts
    start: int
    nbytes: int  # of one copy
    itemsize: int = 0  # zero if only the accesses tell
    stride: int = 0  # the bytes from one copy to the next
    array: np.ndarray | None = None  # the argument that it holds
    shadow: Shadow | None = None  # for on-chip and local memory
    _views: dict[int, tuple[Buffer, int]] = field(default_factory=dict)

    def view(self, width: int) -> tuple[Buffer, int]:
        """A buffer of elements this wide, and the address of its first, divided by the width."""
        whole = self.buffer
        if width not in self._views or self._views[width][0].detector is not whole.detector:
            first = self.start - self.start % ALIGN if self.stride else self.start
            skip = -first % width
            part = slice(skip, skip + max(0, len(whole.data) - skip) // width * width)
            data, first_byte = whole.data[part].view(f"u{width}"), whole.first_byte + skip
            buffer = replace(whole, data=data, first_byte=first_byte)
            self._views[width] = buffer, (first + skip) // width
        return self._views[width]

    def own_bytes(self, ids: np.ndarray) -> np.ndarray:
        """The positions of all bytes in these threads' copies of a local variable."""
        return (ids[:, None] * self.stride + np.arange(self.nbytes) + self.start % ALIGN).ravel()

    def put_in_doubt(self, ids: np.ndarray, origins: np.ndarray) -> None:
        if self.shadow and self.stride:
            self.shadow.store(self.own_bytes(ids), 1, whole(origins.repeat(self.nbytes), BITS[8]))

    @cached_property
    def _members(self) -> tuple[np.ndarray, int] | None:
        """For a view with gaps: which units of its span belong to it, and the bytes in a unit."""
        array = self.array
        if array is None or array.flags.c_contiguous or array.flags.f_contiguous:
            return None
        axes = [(n, abs(s)) for n, s in zip(array.shape, array.strides, strict=True) if s and n > 1]
        unit = math.gcd(array.itemsize, *(step for _, step in axes))
        shape, steps = zip(*axes, (array.itemsize // unit, unit), strict=True)
        members = np.zeros(self.nbytes // unit + shape[-1], bool)
        np.lib.stride_tricks.as_strided(members, shape, [s // unit for s in steps])[...] = True
        return members, unit

    def holds(self, addresses: np.ndarray, nbytes: int) -> np.ndarray:
        """Whether each access is aligned, and touches only what belongs to this region."""
        offsets = addresses - self.start
        inside = offsets.view(np.uint64) < max(0, self.nbytes - nbytes + 1)
        if self._members:
            members, unit = self._members
            for k in range(0, nbytes, unit):
                inside &= members.take((offsets + k) // unit, mode="clip")
        return inside & (addresses & (1 << (nbytes - 1).bit_length()) - 1 == 0)

    def points_near(self, address: int) -> bool:
        """Whether it holds 64-bit integers, one of which is an address of the host near this."""
        if self.array is None or self.array.dtype not in (np.int64, np.uint64):
            return False
        return address >= _NEARBY and bool((abs(self.array - float(address)) < _NEARBY / 2).any())

    def misfit(self, address: int, nbytes: int, size: int, guard: str) -> tuple[str, str, str]:
        """The kind, detail and advice for an access that it does not hold, among elements of
        `size` bytes."""
        offset, name = address - self.start, self.buffer.name
        is_inside = 0 <= offset <= self.nbytes - nbytes
        if is_inside and address % nbytes:
            detail = f"{nbytes} bytes at once, from an address that is not a multiple of {nbytes}"
            advice = f"Start the access {address % nbytes} bytes earlier, or use a narrower type. "
            advice += "A slice of an array, or an odd row length, can cause this."
            return "Misaligned", detail, advice
        if is_inside and self.array is not None:
            steps = tuple(step // self.array.itemsize for step in self.array.strides)
            detail = f"which lies in a gap between the elements of the view `{name}`"
            advice = f"Multiply each index by its stride, which are {steps} in elements. "
            return "Out of bounds", detail, advice + "Or pass a contiguous copy."
        whose = "this local array" if self.space == "local" else f"`{name}`"
        detail = f"but {whose} has {self.nbytes // size} elements"
        if 0 <= offset < self.nbytes:
            detail = f"{nbytes} bytes at once, {detail}"
        return "Out of bounds", detail, self._advice(offset // size, offset, guard)

    def _advice(self, index: int, offset: int, guard: str) -> str:
        if self.space == "shared" and not self.nbytes:
            return "Give the bytes of on-chip memory at the launch, as `shared_mem`."
        if any(0 < 2**32 - n < _FAR_OUTSIDE for n in (index, offset)):
            return "An unsigned 32-bit index went below zero, and wrapped around. Use a signed one."
        if index < -_FAR_OUTSIDE // 256 or -(2**31) <= offset < 0 <= self.nbytes - 2**32 - offset:
            return (
                "An index that is this far below zero has usually overflowed 32 bits. Compute it "
                "in 64 bits, and convert one of its factors before you multiply."
            )
        return f"A guard is missing, or its bound is wrong: test the index with {guard}."
