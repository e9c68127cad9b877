"""Turn a launch's arguments into the bytes and pointers that a compiled kernel takes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import byte_bounds

from memcourse.machine.errors import KernelError, SpaceError
from memcourse.tracer import bfloat
from memcourse.tracer.buffers import flat_span

_HOST_DEVICES = (1, 3)  # DLPack's numbers for ordinary and pinned host memory


class Pointer(NamedTuple):
    name: str
    flat: np.ndarray  # all the memory that it may reach
    offset: int  # in bytes, of the place that it points to
    const: bool = False
    array: np.ndarray | None = None  # the elements of `flat` that it was given


Piece = bytes | Pointer  # a parameter is a list of these


def require_native(name: str, value: Any) -> None:
    """A GPU takes the lowest byte of a number first, and files of some formats do not."""
    dtype = getattr(value, "dtype", None)
    if isinstance(dtype, np.dtype) and not _is_native(dtype):
        problem = f"`{name}` holds big-endian numbers ({dtype}), which a GPU would misread."
        raise KernelError(problem, f'Convert it: `{name}.astype({name}.dtype.newbyteorder("="))`.')


def _is_native(dtype: np.dtype) -> bool:
    return all(_is_native(dtype[name].base) for name in dtype.names or ()) and dtype.isnative


def made_native(array: np.ndarray) -> np.ndarray:
    """For an array that is only copied from, so that a converted copy serves as well."""
    return array if _is_native(array.dtype) else array.astype(array.dtype.newbyteorder("="))


def pointer_to(name: str, array: np.ndarray, *, const: bool = False) -> Pointer:
    require_native(name, array := on_host(array, name))
    if array.dtype.hasobject:
        raise KernelError(f"`{name}` holds Python objects.", "Pass an array of numbers or structs.")
    offset = array.ctypes.data - byte_bounds(array)[0] if array.size else 0
    return Pointer(name, flat_span(array), offset, const, array)


class _Allocation:
    """Shows NumPy all the memory from the start of another library's allocation."""

    def __init__(self, array: np.ndarray, before: int, read_only: bool) -> None:
        self._keep, (low, high) = array, byte_bounds(array)
        self.__array_interface__ = {
            "shape": (high - low + before,),
            "typestr": "|u1",
            "data": (low - before, read_only),
            "version": 3,
        }


def _is_read_only(value: Any) -> bool:
    """NumPy makes every array from DLPack's first version read-only, so it cannot tell us."""
    try:
        value.__dlpack__()
    except BufferError:  # that version has no way to export a read-only array
        return True
    return False


def on_host(value: Any, name: str) -> Any:
    """View an array that speaks DLPack as a NumPy array. Leave any other value as it is."""
    if type(value) is tuple:
        return tuple(on_host(item, f"{name}[{k}]") for k, item in enumerate(value))
    if isinstance(value, np.ndarray) or not hasattr(value, "__dlpack__"):
        return value
    if value.__dlpack_device__()[0] not in _HOST_DEVICES:
        advice = f"Pass a small NumPy array or a host View in place of `{name}`."
        raise SpaceError(f"`{name}` is on the GPU, and the tracer runs on the host.", advice)
    value = value.detach() if hasattr(value, "detach") else value
    exporter = bfloat.Exporter(value)
    try:
        array = np.from_dlpack(exporter)
    except (BufferError, RuntimeError, TypeError) as error:
        advice = "Pass a dense array of integers, bfloat16, float16, float32 or float64. "
        advice += "For 8-bit floats, pass their bytes: in Triton, with `triton.reinterpret`."
        raise KernelError(f"NumPy cannot view `{name}`: {error}", advice) from None
    if exporter.is_bfloat:
        array = array.view(bfloat.BFLOAT16)
    if not array.size:
        return array
    before = getattr(value, "storage_offset", int)() * array.itemsize  # of a PyTorch slice
    whole = np.asarray(_Allocation(array, before, _is_read_only(value)))
    start = array.ctypes.data - whole.ctypes.data
    return np.ndarray(array.shape, array.dtype, whole, start, array.strides)


def by_name(kernel: str, names: Sequence[str], values: Sequence[Any]) -> dict[str, Any]:
    if len(values) != len(names):
        raise KernelError(
            f"`{kernel}` takes {len(names)} argument(s) ({', '.join(names)}), "
            f"and got {len(values)}.",
            "Pass one value for each parameter, in order.",
        )
    for name, value in zip(names, values, strict=True):
        require_native(name, value)
    return dict(zip(names, values, strict=True))


def on_host_by_name(kernel: str, names: Sequence[str], values: Sequence[Any]) -> dict[str, Any]:
    return {name: on_host(value, name) for name, value in by_name(kernel, names, values).items()}
