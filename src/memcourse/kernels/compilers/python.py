"""What the languages that are written in Python share: finding the user's lines and names."""

import inspect
import linecache
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import PurePath
from typing import Any

from memcourse.machine.errors import CourseError, KernelError, Line
from memcourse.tracer.faults import Words
from memcourse.tracer.ptx import launching, parser
from memcourse.tracer.ptx.program import PtxProgram

_COMPILERS = {"numba", "numba_cuda", "triton", "cupy", "cupyx"}
_ON_CHIP = re.compile(r"(\w+)\s*=\s*[\w.]*(?:shared\.array|shared_memory|get_dynamic_shared)\(")
_CONSTANT = re.compile(r"(\w+)\s*=\s*[\w.]*const\.array_like\(")


def names_of(function: Callable[..., Any]) -> list[str]:
    return list(inspect.signature(function).parameters)


def refusal(function: Callable[..., Any], option: str) -> KernelError:
    problem = f"The tracer does not cover the option `{option}` of `{function.__name__}`."
    if option == "device":
        return KernelError(problem, "Trace a kernel that calls this function.")
    return KernelError(problem, "Trace a version of the kernel without it, or run it on a GPU.")


@contextmanager
def compiler_errors(language: str, function: Callable[..., Any]) -> Iterator[None]:
    """Report a compiler's own error in its own words, on the user's line if it names one."""
    try:
        yield
    except CourseError:
        raise
    except Exception as error:
        code, message = function.__code__, re.sub(r"\x1b\[[\d;]*m", "", str(error)).strip()
        named = re.findall(rf'{re.escape(PurePath(code.co_filename).name)}", line (\d+)', message)
        number = int(named[0]) if named else code.co_firstlineno
        if not named and (node := getattr(error, "node", None)):  # Triton counts from `def`
            lines, first = inspect.getsourcelines(function)
            start = next(k for k, line in enumerate(lines) if line.lstrip().startswith("def "))
            number = first + start + getattr(node, "lineno", 1) - 1
        line = Line(function.__name__, number, linecache.getline(code.co_filename, number).rstrip())
        while hasattr(error, "node") and isinstance(error.__cause__, Exception):
            error = error.__cause__  # Triton gives the reason only for the innermost call
            if hasattr(error, "node"):
                message = str(error).strip()
            elif str(error) not in message:
                message += f"\n{error}"
        problem = f"{language} cannot compile `{function.__name__}` for these arguments."
        raise KernelError(problem, message[:2000], line) from None


def compiled(
    function: Callable[..., Any], ptx: str, words: Words, *, owns_blocks: bool = False
) -> launching.Compiled:
    name, home = function.__name__, function.__code__.co_filename

    def locate(file: str, number: int) -> Line | None:
        is_home = PurePath(file).name == PurePath(home).name
        if not is_home and (_COMPILERS & {*PurePath(file).parts} or not file.endswith(".py")):
            return None
        text = linecache.getline(home if is_home else file, number).rstrip()
        if is_home and number in span:
            return Line(name, number, text)
        return Line(PurePath(file).name, number, text) if text else None

    source, first = inspect.getsourcelines(function)
    span = range(first, first + len(source))
    own = [Line(name, number, text.rstrip()) for number, text in zip(span, source, strict=True)]
    module = parser.parse(ptx, locate, own[0])
    program = PtxProgram(module, module.kernels[0], own[0])
    # The compilers number their on-chip arrays in the order of the source.
    numbered = sorted(program.on_chip, key=lambda n: [int(k) for k in re.findall(r"\d+", n)][-1:])
    written = _ON_CHIP.findall("".join(source))
    if len(written) != len(numbered):
        written = [f"on-chip array {k + 1}" for k in range(len(numbered))]

    def listing(used: set[Line]) -> list[Line]:
        return own + sorted(used - {*own}, key=lambda line: (line.function, line.number))

    names = dict(zip(numbered, written, strict=True))
    tables = [variable for variable in module.variables if variable.startswith("_cudapy_cmem")]
    names |= {table: f"constant array {k + 1}" for k, table in enumerate(tables)}
    if len(tables) == len(declared := _CONSTANT.findall("".join(source))) == 1:
        names[tables[0]] = declared[0]
    return launching.Compiled(name, program, listing, words, names, owns_blocks)
