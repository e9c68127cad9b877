"""A device is a small TOML file of a GPU's sizes, rates and latencies."""

import math
import os
import re
import tomllib
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from memcourse.machine.errors import CourseError

_SHIPPED = Path(__file__).with_name("device_files")
_REMEDY = "Write a device file with `memcourse calibrate`."
# A file from an earlier release has none of these. They are then assumed from the H100.
_MAY_BE_MISSING = "registers", "float32_", "constant_", "local_", "atomic_rate_by_run"
_OVER_THE_LINK = "download_", "mapped_", "pageable_", "new_"


@dataclass(frozen=True)
class System:
    """What the model of CuPy needs beyond a kernel's time. A rate is in bytes a second."""

    memory_bytes: int
    capability: int  # 90 stands for compute capability 9.0
    upload_rate: float  # from pinned memory
    download_rate: float
    pageable_upload_rate: float
    pageable_download_rate: float
    new_download_rate: float  # into pageable memory that has never been touched
    host_copy_rate: float
    mapped_read_rate: float  # a kernel on pinned memory
    mapped_write_rate: float
    mapped_update_rate: float  # each way, if it does both
    copy_seconds: float  # on the GPU, for the smallest copy
    kernel_call_seconds: float  # on the host, for one of CuPy's kernels
    course_call_seconds: float  # for a kernel of the course's
    copy_call_seconds: float
    event_call_seconds: float
    wait_seconds: float  # with no work to wait for
    register_rate: float
    pin_rate: float
    allocate_seconds: float  # for 2 MiB of device memory from CUDA
    allocate_rate: float
    small_allocate_seconds: float  # for less, which CUDA cuts from such a block
    array_call_seconds: float  # for an array from CuPy's pool
    finish_seconds: float  # from the end of the GPU's work until `fence` returns
    # Managed memory is never measured. These two follow the published figures in its lesson.
    on_demand_rate: float = 5.4e9
    prefetch_share: float = 0.8  # of the rate of a pinned copy
    assumed: tuple[str, ...] = ()


@dataclass(frozen=True)
class DeviceModel:
    """Times are in seconds. A rate is what the whole GPU does in one second."""

    name: str
    source: str  # where the figures come from
    multiprocessors: int
    resident_threads: int  # these four are for one multiprocessor
    resident_blocks: int
    registers: int
    on_chip_bytes: int
    on_chip_bytes_per_block: int
    l1_bytes: int  # in one multiprocessor, when its blocks take no on-chip memory
    l2_bytes: int  # as much as one kernel can use
    launch_seconds: float
    block_rate: float
    dram_read_rate: float  # bytes
    dram_write_rate: float
    dram_copy_rate: float
    dram_random_read_rate: float  # single words
    dram_random_write_rate: float
    l2_read_rate: float  # bytes
    l2_write_rate: float
    l2_random_read_rate: float  # single words
    l2_random_write_rate: float
    multiprocessor_read_rate: float  # bytes from L2 to one multiprocessor
    l1_rate: float  # wavefronts
    l1_line_rate: float  # lines of 128 bytes that are looked up
    on_chip_rate: float  # wavefronts
    issue_rate: float  # instructions of a whole warp
    float32_rate: float
    float64_rate: float
    special_rate: float  # such as square roots and exponentials
    constant_rate_by_bytes: dict[int, float]  # reads of a random place in a table of this size
    constant_together_rate: float  # reads at an index that the compiler knows a warp to share
    local_write_rate: float  # bytes
    local_random_write_rate: float  # sectors that are partly written
    atomic_random_rate: float  # atomics of one thread
    atomic_coalesced_rate: float
    atomic_rate_by_bytes: dict[int, float]  # at random places in an array of this size
    atomic_rate_by_run: dict[int, float]  # if this many neighbouring threads update one word
    integer_atomic_one_address_rate: float
    float_atomic_one_address_rate: float
    on_chip_integer_atomic_rate: float  # requests of a whole warp
    on_chip_float_atomic_rate: float
    on_chip_integer_atomic_one_address_rate: float  # atomics of one thread
    on_chip_float_atomic_one_address_rate: float
    instruction_latency: float
    barrier_latency: float
    on_chip_latency: float
    constant_latency: float
    constant_miss_latency: float
    l1_latency: float
    l2_latency: float
    dram_latency: float
    system: System
    tensor_rate: float = 0  # multiply-adds of `mma.sync` in float16; it is never assumed
    assumed: tuple[str, ...] = ()  # the figures that were neither measured nor confirmed

    @property
    def short_name(self) -> str:
        """Such as "an H100"."""
        found = re.search(r"\b[A-Z]{1,2}\d+\w*", self.name)
        name = found[0] if found else self.name.removeprefix("NVIDIA ")
        return f"{'an' if re.match('[AEFHILMNORSX][^a-z]|[AEIO]', name) else 'a'} {name}"

    def __repr__(self) -> str:
        return f"<device {self.name}, {self.source}>"


Named = str | os.PathLike[str] | DeviceModel | None


def _path(name: Any) -> Path:
    if not isinstance(name, str | os.PathLike):
        problem = f"`device` is a {type(name).__name__}."
        raise CourseError(problem, 'Give a name such as "H100", or the path of a device file.')
    shipped = {path.stem: path for path in _SHIPPED.glob("*.toml")}
    own = Path(name) if Path(name).suffix == ".toml" else Path(f"{name}.toml")
    if isinstance(name, str) and name.upper() in shipped:
        return shipped[name.upper()]
    if path := next(filter(os.path.isfile, (own, Path(name))), None):
        return path
    advice = f"Use one of {', '.join(sorted(shipped))}, or a file from `memcourse calibrate`."
    raise CourseError(f"There is no device named {str(name)!r}, and no file {own}.", advice)


def _checked(path: Path, name: str, value: Any, kind: Any) -> Any:
    if "_by_" in name:
        if not isinstance(value, dict) or not value or not all(map(str.isdecimal, value)):
            raise CourseError(f"In {path}, `{name}` is not a table of sizes and rates.", _REMEDY)
        sizes = sorted(value, key=int)
        return {
            _checked(path, "size", int(n), int): _checked(path, n, value[n], float) for n in sizes
        }
    if kind is str and isinstance(value, str):
        return value
    is_number = type(value) in (int, float) and math.isfinite(value)
    if kind is not str and is_number and kind(value) > 0:
        return kind(value)
    wanted = "text" if kind is str else "a number above zero"
    found = "is missing" if value is None else f"is {value!r}"
    raise CourseError(f"In {path}, `{name}` {found}. It must be {wanted}.", _REMEDY)


def _proportion(given: DeviceModel, like: DeviceModel, name: str) -> float:
    """How much faster than `like` a device is taken to be, in the unit that a figure is about."""
    cycles = given.on_chip_rate / like.on_chip_rate
    if name == "multiprocessor_read_rate":
        return cycles * like.multiprocessors / given.multiprocessors
    if name == "float32_rate":
        return given.issue_rate / like.float32_rate
    is_one_unit = name.endswith("one_address_rate") and not name.startswith("on_chip")
    return cycles if "_rate" in name and not is_one_unit else 1


def _assumed(given: DeviceModel, like: DeviceModel, name: str) -> Any:
    value, factor = getattr(like, name), _proportion(given, like, name)
    if isinstance(value, dict):
        return {size: rate * factor for size, rate in value.items()}
    if name.startswith("dram") and name.endswith("_rate"):  # none may exceed the one that is given
        fastest = max(like.dram_read_rate, like.dram_write_rate, like.dram_copy_rate)
        return value / fastest * given.dram_read_rate
    return value if factor == 1 else value * factor


def _system(path: Path, figures: dict[str, Any]) -> System:
    """A figure that is left out is the H100's, but no rate over the link exceeds `upload_rate`."""
    tables = figures.get("system", {}), figures.get("unconfirmed", {}).get("system", {})
    if not all(isinstance(table, dict) for table in tables):
        raise CourseError(f"In {path}, `system` is not a table of figures.", _REMEDY)
    kinds = {field.name: field.type for field in fields(System) if field.name != "assumed"}
    stated = tables[0] | tables[1]
    given = {n: _checked(path, n, stated[n], kind) for n, kind in kinds.items() if n in stated}
    assumed = tuple(name for name in kinds if name not in tables[0])
    if kinds.keys() - given.keys() <= {"on_demand_rate", "prefetch_share"}:
        return System(**given, assumed=assumed)
    like = device_named("H100").system
    most = given.get("upload_rate", math.inf)
    capped = {n: min(most, getattr(like, n)) for n in kinds if n.startswith(_OVER_THE_LINK)}
    return replace(like, **capped | given, assumed=assumed)


def figures_in(path: Path, advice: str = _REMEDY) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise CourseError(f"{path} cannot be read as TOML: {error}.", advice) from None


def device_named(name: Named = None) -> DeviceModel:
    """Read a device that comes with the course, or a file. A file may leave out `.toml`."""
    if isinstance(name, DeviceModel):
        return name
    if name is None:
        name = os.environ.get("MEMCOURSE_DEVICE", "").strip() or "H100"
    path = _path(name)
    figures = figures_in(path)
    if not isinstance(unconfirmed := figures.get("unconfirmed", {}), dict):
        raise CourseError(f"In {path}, `unconfirmed` is not a table of figures.", _REMEDY)
    system = _system(path, figures)
    figures |= unconfirmed
    kinds = {f.name: f.type for f in fields(DeviceModel) if f.name not in ("assumed", "system")}
    given = {n: _checked(path, n, figures[n], kind) for n, kind in kinds.items() if n in figures}
    missing = [n for n in kinds if n not in given and n != "tensor_rate"]
    assumed = tuple(n for n in kinds if n in missing or n in unconfirmed)
    other = figures.get("assume_the_rest_from")
    if other not in ("H100", "H200"):
        other = "H100"
        given |= {
            n: _checked(path, n, None, kinds[n])
            for n in missing
            if not n.startswith(_MAY_BE_MISSING)
        }
    if not missing:
        return DeviceModel(**given, system=system, assumed=assumed)
    like = replace(device_named(other), tensor_rate=0)
    partly = replace(like, **given, system=system)
    return replace(partly, **{n: _assumed(partly, like, n) for n in missing}, assumed=assumed)
