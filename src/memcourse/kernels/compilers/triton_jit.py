"""Kernels marked `triton.jit`. `num_warps`, or the block, gives the warps of a program."""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from memcourse.kernels.compilers import python
from memcourse.machine.errors import KernelError
from memcourse.tracer import arguments, bfloat
from memcourse.tracer.arguments import Piece, Pointer
from memcourse.tracer.buffers import allocation_offset
from memcourse.tracer.faults import Faults, Words
from memcourse.tracer.limits import WARP, checked_launch
from memcourse.tracer.ptx import launching

_WORDS = Words("tl.debug_barrier()", "tl.atomic_add", 'sem="acq_rel"', "a `mask`")
# An A100. For later cards Triton uses bulk copies and `wgmma`, which the tracer does not cover.
_ARCHITECTURE = 80
_OPTIONS = "num_warps", "num_stages", "enable_fp_fusion", "debug"


class _Tensor:
    """What Triton asks of an array when it chooses the kernel to compile."""

    def __init__(self, pointer: Pointer, dtype: Any = None) -> None:
        self.pointer, self.dtype = pointer, dtype or bfloat.name_of(pointer.flat.dtype)

    def data_ptr(self) -> int:
        return allocation_offset(self.pointer.flat) + self.pointer.offset


def _for_triton(name: str, value: Any) -> Any:
    if isinstance(value, tuple):
        items = [_for_triton(f"{name}[{k}]", item) for k, item in enumerate(value)]
        return getattr(value, "_make", tuple)(items)
    if isinstance(value := arguments.on_host(value, name), np.ndarray):
        return _Tensor(arguments.pointer_to(name, value))
    if hasattr(value, "data_ptr"):  # `triton.reinterpret` gives an array another type
        if isinstance(base := arguments.on_host(getattr(value, "base", None), name), np.ndarray):
            return _Tensor(arguments.pointer_to(name, base), value.dtype)
        problem = f"`{name}` is a `{type(value).__name__}`, whose memory the tracer cannot see."
        raise KernelError(problem, "Pass a NumPy array, or a PyTorch tensor on the host.")
    return value.item() if isinstance(value, np.generic) else value


def _pieces(kind: Any, value: Any) -> Iterator[Piece]:
    """What is passed at the launch for an argument that Triton has given this type."""
    if isinstance(kind, tuple):
        for pair in zip(kind, value, strict=True):
            yield from _pieces(*pair)
    elif kind == "constexpr":
        return
    elif isinstance(value, _Tensor):
        yield value.pointer
    elif kind == "bf16":
        yield bfloat.from_numbers(value).tobytes()
    else:
        yield np.array(value, f"{kind[0]}{max(1, int(kind.lstrip('fpiu')) // 8)}").tobytes()


@lru_cache(maxsize=64)
def _parsed(function: Any, ptx: str) -> launching.Compiled:
    return python.compiled(function, ptx, _WORDS, owns_blocks=True)


def _compiled(
    kernel: Any, values: list[Any], asked: dict[str, Any]
) -> tuple[Any, int, list[Piece]]:
    """Take the steps of Triton's own launch, so that it decides every type and constant."""
    import triton
    from triton.backends.compiler import GPUTarget
    from triton.runtime.jit import create_function_from_signature

    target = GPUTarget("cuda", _ARCHITECTURE, WARP)
    backend = triton.compiler.make_backend(target)
    bind = create_function_from_signature(kernel.signature, kernel.params, backend)
    given = asked | {"debug": asked["debug"] or bool(triton.knobs.runtime.debug)}
    options, signature, constants, facts = kernel._pack_args(backend, given, *bind(*values))
    source = triton.compiler.ASTSource(kernel, signature, constants, facts)
    built = triton.compile(source, target=target, options=options.__dict__)
    pieces = list(_pieces(tuple(signature.values()), values))
    return _parsed(kernel.fn, built.asm["ptx"]), built.metadata.shared, pieces


def _bound(kernel: Any, values: Sequence[Any], named: dict[str, Any]) -> dict[str, Any]:
    """Each parameter's value, in order. The keywords that are no parameters stay in `named`."""
    name, rest = kernel.fn.__name__, kernel.params[len(values) :]
    if twice := [key for key in kernel.arg_names[: len(values)] if key in named]:
        raise KernelError(f"`{name}` was given `{twice[0]}` twice.", "Give it by place or by name.")
    if named and (missing := [p.name for p in rest if p.name not in named and not p.has_default]):
        raise KernelError(f"`{name}` was given no `{missing[0]}`.", "Give it by place or by name.")
    more = [named.pop(p.name, p.default) for p in rest if p.name in named or p.has_default]
    return arguments.by_name(name, kernel.arg_names, [*values, *more])


def _options(kernel: Any, block: Any, named: dict[str, Any]) -> dict[str, Any]:
    options = {key: value for key, value in named.items() if value is not None}
    if options.get("num_ctas") == 1:
        del options["num_ctas"]
    if unknown := sorted(options.keys() - _OPTIONS):
        problem = f"`{kernel.fn.__name__}` has no parameter `{unknown[0]}`, and the tracer has no "
        raise KernelError(f"{problem}such option.", f"It takes {', '.join(_OPTIONS)}.")
    asked = WARP * options.get("num_warps", 4)
    threads = checked_launch(1, asked if block is None else block).block_threads
    if threads < WARP or threads.bit_count() > 1 or ("num_warps" in options and threads != asked):
        problem = f"This Triton program cannot have {threads} threads."
        advice = "Give None as the block, or 32 times `num_warps`. Triton's default is 128."
        raise KernelError(problem, advice)
    debug = bool(options.get("debug") or kernel.debug)
    return options | {"num_warps": threads // WARP, "debug": debug}


def _require_a_configuration(configs: list[Any], given: set[str]) -> None:
    if any(config.pre_hook for config in configs):
        problem = "The tracer does not cover a `pre_hook` of `triton.autotune`."
        raise KernelError(problem, "Prepare the arguments yourself, and trace the kernel's `.fn`.")
    first = configs[0].kwargs | {key: getattr(configs[0], key) for key in _OPTIONS[:2]}
    if missing := [name for name in first if name not in given]:
        problem = f"`triton.autotune` chooses `{missing[0]}` by timing, which needs a GPU."
        keywords = ", ".join(f"{name}={value!r}" for name, value in first.items())
        raise KernelError(problem, f"Give one configuration by name, such as `{keywords}`.")


def _undecorated(kernel: Any, values: Sequence[Any], named: dict[str, Any]) -> Any:
    """The kernel under `heuristics` and `autotune`. The heuristics' constants join `named`."""
    while not inspect.isfunction(kernel.fn):
        given = dict(zip(kernel.arg_names, values, strict=False))
        if hasattr(kernel, "configs"):
            _require_a_configuration(kernel.configs, {*given, *named})
        for name, choose in getattr(kernel, "values", {}).items():
            named[name] = choose(given | named)
        kernel = kernel.fn
    return kernel


def prepare(
    kernel: Any,
    grid: Any,
    block: Any,
    values: Sequence[Any],
    keywords: Mapping[str, Any],
    faults: Faults,
    limit: int | None,
) -> launching.PtxJob:
    kernel = _undecorated(kernel, values, rest := dict(keywords))
    if kernel.pre_run_hooks:
        raise python.refusal(kernel.fn, "pre_run_hooks")
    bound = _bound(kernel, values, rest)
    for name in (name for name in bound if type(bound[name]).__name__ == "TensorDescriptor"):
        problem = f"`{name}` is a `TensorDescriptor`, which the tracer does not cover."
        raise KernelError(problem, "Pass the array, and call `tl.make_tensor_descriptor`.")
    options = _options(kernel, block, rest)
    threads = WARP * options["num_warps"]
    launch = checked_launch(grid(bound | rest) if callable(grid) else grid, threads)
    named = {name: arguments.on_host(value, name) for name, value in bound.items()}
    with python.compiler_errors("Triton", kernel.fn):
        given = [_for_triton(*pair) for pair in named.items()]
        compiled, on_chip, passed = _compiled(kernel, given, options)
    pieces = [[piece] for piece in passed]
    pieces += [[bytes(8)]] * (len(compiled.program.kernel.parameters) - len(pieces))  # its scratch
    launch = replace(launch, dynamic_bytes=on_chip)
    return launching.prepare(compiled, launch, pieces, faults, limit)
