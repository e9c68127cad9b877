"""The work of the tensor cores, and the instructions whose time the model does not know."""

import math
import re
from functools import lru_cache

from memcourse.machine.errors import KernelError
from memcourse.models.estimates.devices import DeviceModel
from memcourse.tracer.jobs import Job
from memcourse.tracer.ptx.launching import PtxJob
from memcourse.tracer.ptx.program import PtxProgram
from memcourse.tracer.ptx.syntax import Instruction

DOUBT = "the error was measured on kernels that use no tensor cores"
_IN_ONE_INSTRUCTION = 16 * 8 * 16  # the multiply-adds of the largest, for 16-bit numbers


def _instructions(job: Job) -> list[Instruction]:
    return _telling(job.compiled.program) if isinstance(job, PtxJob) else []


@lru_cache(maxsize=64)
def _telling(program: PtxProgram) -> list[Instruction]:
    """The first product or barrier in memory of each name. A model asks at every launch."""
    first: dict[str, Instruction] = {}
    for function in program.functions.values():
        for instruction in function.instructions:
            first.setdefault(instruction.name, instruction)
    return [i for i in first.values() if is_product(i) or i.opcode == "mbarrier"]


def is_product(instruction: Instruction) -> bool:
    return instruction.opcode == "mma" or instruction.name.startswith("wmma.mma")


def are_used_by(job: Job) -> bool:
    return any(map(is_product, _instructions(job)))


def cost(product: Instruction) -> dict[str, float]:
    """A multiply-add in TF32 has twice the bits of one in float16, and counts as two."""
    (shape,) = re.findall(r"\.m(\d+)n(\d+)k(\d+)", product.name)
    work = math.prod(map(int, shape)) * (2 if "tf32" in product.modifiers else 1)
    return {"issue": math.ceil(work / _IN_ONE_INSTRUCTION), "tensor": work}


def unrated(job: Job, device: DeviceModel) -> KernelError | None:
    """The refusal of a kernel that has an instruction whose time is not known on this device."""
    for instruction in _instructions(job):
        advice, where = "`trace` gives its values, counts and faults. Time it on a GPU.", ""
        if instruction.opcode == "mbarrier":
            unit = "barriers in memory (`mbarrier`)"
        elif is_product(instruction) and {"m8n8k4", "f16"} <= {*instruction.modifiers}:
            unit = "products of the shape `m8n8k4`"  # a later GPU makes them without tensor cores
        elif is_product(instruction) and {"s32", "f64"} & {*instruction.modifiers}:
            unit = "tensor cores on integers or doubles"
        elif is_product(instruction) and not device.tensor_rate:
            unit, where = f"tensor cores (`{instruction.opcode}`)", f" on {device.short_name}"
            advice += " There, `memcourse calibrate` writes a device file that has the rate."
        else:
            continue
        problem = f"`{job.name}` uses {unit}, and `estimate` has no measured rate for them{where}."
        return KernelError(problem, advice, instruction.line)
    return None
