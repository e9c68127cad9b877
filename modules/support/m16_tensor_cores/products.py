"""Describe a form of module 16's product, say what it needs, and launch it."""

# An annotation would change the key of a recording, so the demos are written as in a notebook.
# mypy: allow-untyped-defs

import ctypes
import re
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from memcourse.kernels.compilers import nvrtc
from memcourse.kernels.compilers.cpp import sources
from memcourse.kernels.cuda_kernels import CudaKernel
from memcourse.machine import gpu
from memcourse.machine.errors import CourseError, KernelError, Unsupported

SWIZZLE = "row * 8 + (chunk ^ row % 8)"
_FOLDER = Path(__file__).parent
_DEPTH, _ROW_BYTES = 64, 128  # the columns of a tile of A or B, and their size
_WGMMA = "Hopper's `wgmma`"
_CAPABILITIES = {  # the lowest and the highest that have each feature
    "`ldmatrix`": ((7, 5), (99, 0)),
    "asynchronous copies": ((8, 0), (99, 0)),
    _WGMMA: ((9, 0), (9, 0)),
}


class Form(NamedTuple):
    """One version of the product. It holds all of its C++, so a recording's key covers that."""

    files: tuple[tuple[str, str], ...]  # each name and text, with the kernel's own file first
    options: tuple[str, ...]
    needs: str
    tile: tuple[int, int] = (128, 128)  # of C, for one block
    threads: int = 128
    on_chip: int = 0  # the bytes of dynamic on-chip memory
    persistent: bool = False  # each block computes several tiles

    @property
    def engine(self) -> bool:
        return self.needs == _WGMMA


def _form(text: str, macros: dict[str, Any], needs: str, *rest: Any, **more: Any) -> Form:
    options = tuple(f"-D{name.upper()}={value}" for name, value in macros.items())
    files = sources.gather("product", "kernel.cu", text, _FOLDER, options).files
    return Form(files, options, needs, *rest, **more)


def written(source: str, place: str, stages: int = 0) -> Form:
    """A kernel of the lecture. With `stages`, it gets that many pairs of tiles at its launch."""
    needs = "asynchronous copies" if stages else "`ldmatrix`"
    return _form(source, {"place": place}, needs, on_chip=stages * 256 * _ROW_BYTES)


def tuned(rows: int, cols: int, stages: int, band: int) -> Form:
    macros = dict(place=SWIZZLE, rows=rows, cols=cols, stages=stages, band=band)
    sizes = (rows, cols), rows * cols // 128, stages * (rows + cols) * _ROW_BYTES
    return _form(sources.read(_FOLDER / "tuned.cu"), macros, "asynchronous copies", *sizes)


def engine(stages: int = 4, band: int = 1, persistent: bool = False, slots: int = 0) -> Form:
    """With no arguments, this is the simplest form."""
    macros = dict(stages=stages, band=band, slots=slots)
    on_chip = (stages * 384 + slots * 128) * _ROW_BYTES + 16 * stages + 1024  # signals, alignment
    text = sources.read(_FOLDER / "engine.cu")
    return _form(text, macros, _WGMMA, (128, 256), 288, on_chip, persistent)


# The lecture's tuned forms. `python -m benchmarks.tensor_forms` times the others.
TUNED = dict(rows=128, cols=256, stages=3, band=16)
TUNED_FOR_SMALL_CHIPS = dict(rows=128, cols=128, stages=3, band=16)
TUNED_ENGINE: dict[str, Any] = dict(stages=3, band=8, persistent=True, slots=4)


def without_comments(form: Form) -> Form:
    """The same form, whose recording stays valid when a comment in its C++ changes."""
    bare = ((name, re.sub(r"\s*//.*", "", text).strip() + "\n") for name, text in form.files)
    return form._replace(files=tuple(bare))


def why_not(form, card):
    """Say why this GPU cannot run the form, or return None if it can."""
    lowest, highest = _CAPABILITIES[form.needs]
    if not lowest <= tuple(card.capability) <= highest:
        wanted = "{}.{}".format(*lowest) + " or higher" * (highest != lowest)
        found = "{}.{}".format(*card.capability)
        return f"it needs {form.needs} (compute capability {wanted}), and this GPU has {found}"
    if form.on_chip > card.on_chip_bytes:
        sizes = form.on_chip // 1024, card.on_chip_bytes // 1024
        return "it needs {} KiB of on-chip memory, and a block here can have {}".format(*sizes)
    return None


def sizes_of(form, A, B, C):
    """Return M, N and K for `C = A @ B.T`, or refuse arrays that the form cannot take."""
    for name, array in ("A", A), ("B", B), ("C", C):
        if array.ndim != 2 or array.dtype != np.float16 or not array.flags.c_contiguous:
            advice = f"Pass `ascontiguousarray({name}, np.float16)`, with two dimensions."
            raise CourseError(f"`{name}` is not a `float16` matrix in C order.", advice)
        if (array.ctypes.data if isinstance(array, np.ndarray) else array.data.ptr) % 16:
            problem = f"`{name}` does not start at a multiple of 16 bytes."
            raise CourseError(problem, f"Pass `{name}.copy()`.")
    (M, K), N = A.shape, len(B)
    if B.shape[1] != K or C.shape != (M, N):
        problem = f"A is {A.shape}, B is {B.shape} and C is {C.shape}, so C cannot be `A @ B.T`."
        raise CourseError(problem, "A must be M × K, B must be N × K, and C must be M × N.")
    for name, size, unit in zip("MNK", (M, N, K), (*form.tile, _DEPTH), strict=True):
        if size % unit or not 0 < size <= 2**22:
            problem = f"{name} is {size:,}, and this step takes multiples of {unit}, up to 2²²."
            raise CourseError(problem, "Pad the matrices with zeros, or use `A @ B.T`.")
    return M, N, K


def portable_launch(form, A, B, C):
    """Return what `trace` and `estimate` take: kernel, grid, block, arguments and on-chip bytes."""
    M, N, K = sizes_of(form, A, B, C)
    k = CudaKernel(sources.CppSource("product", form.files, form.options), {})
    return k, (N // form.tile[1], M // form.tile[0]), form.threads, (A, B, C, N, K), form.on_chip


def for_hopper(form, *options):
    """Compile a form to machine code. Only the target `sm_90a` has `wgmma`."""
    flags = ["-arch=sm_90a", "--std=c++17", "-default-device", *form.options, *options]
    output = nvrtc.compile_source(dict(form.files), "product", flags)
    if not output.code:
        raise KernelError("The kernel for Hopper does not compile.", output.log)
    return output


def _tensor_map(matrix, rows):
    """Describe a matrix to the copy engine, in swizzled tiles of `rows` × 64 numbers."""
    from cuda.bindings import driver

    status, made = driver.cuTensorMapEncodeTiled(
        driver.CUtensorMapDataType.CU_TENSOR_MAP_DATA_TYPE_FLOAT16,
        2,
        matrix.data.ptr,
        [driver.cuuint64_t(n) for n in matrix.shape[::-1]],  # the columns come first
        [driver.cuuint64_t(2 * matrix.shape[1])],
        [driver.cuuint32_t(n) for n in (_DEPTH, rows)],
        [driver.cuuint32_t(1), driver.cuuint32_t(1)],
        driver.CUtensorMapInterleave.CU_TENSOR_MAP_INTERLEAVE_NONE,
        driver.CUtensorMapSwizzle.CU_TENSOR_MAP_SWIZZLE_128B,
        driver.CUtensorMapL2promotion.CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
        driver.CUtensorMapFloatOOBfill.CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
    )
    if status != driver.CUresult.CUDA_SUCCESS:
        raise CourseError(f"CUDA cannot describe the matrix to the copy engine: {status!r}.")
    # CuPy passes an array of one struct by value.
    return np.frombuffer(ctypes.string_at(made.getPtr(), 128), [("words", np.uint64, 16)]).copy()


def blocks_for(form, M, N, multiprocessors):
    """Persistent blocks take equally many tiles, so a few multiprocessors may stay unused."""
    tiles = M // form.tile[0] * (N // form.tile[1])
    each = -(-tiles // multiprocessors) if form.persistent else 1
    return -(-tiles // each)


def _engine_launcher(cupy, form, A, B, C):
    M, N, K = sizes_of(form, A, B, C)
    folder = tempfile.TemporaryDirectory(prefix="memcourse-")
    (path := Path(folder.name, "product.cubin")).write_bytes(for_hopper(form).code)
    function = cupy.RawModule(path=str(path)).get_function("product")
    function.max_dynamic_shared_size_bytes = form.on_chip
    maps = _tensor_map(A, 128), _tensor_map(B, 256), _tensor_map(C, 16)
    arguments = *maps, C, np.int32(M), np.int32(N), np.int32(K)
    grid = (blocks_for(form, M, N, gpu.device().multiprocessors),)

    def launch(kept=(A, B, folder)):  # the maps hold only addresses, and CuPy only the file's name
        function(grid, (form.threads,), arguments, shared_mem=form.on_chip)

    return launch


def launcher(cupy, form, A, B, C):
    """Return a function that computes `C = A @ B.T` on the GPU."""
    if reason := why_not(form, gpu.device()):
        raise Unsupported(f"This step cannot run here: {reason}.", "The earlier steps need less.")
    if not form.engine:
        k, *launch = portable_launch(form, A, B, C)
        return lambda: k(*launch)
    if gpu.model():
        raise Unsupported("The model has no bulk copies and no `wgmma`.", "They need a Hopper GPU.")
    return _engine_launcher(cupy, form, A, B, C)
