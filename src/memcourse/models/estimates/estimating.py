"""What learners call: `estimate` and `estimate_for`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from memcourse.kernels.launching import prepare, prepare_for
from memcourse.machine.errors import KernelError
from memcourse.models.estimates import gains, generated, shares, tensor_cores, units
from memcourse.models.estimates.devices import DeviceModel, Named, device_named
from memcourse.models.estimates.recording import SampleSettings
from memcourse.models.estimates.results import Estimate
from memcourse.models.estimates.sampling import Allowance, Samples, sample
from memcourse.models.estimates.storage import Storage, storage_of
from memcourse.models.estimates.traffic import Traffic, traffic_of
from memcourse.tracer.jobs import Job
from memcourse.tracer.python import PythonJob
from memcourse.tracer.records import SECTOR_BYTES


def _hit_rate(missed: float, asked: float) -> float:
    return float(max(0, 1 - missed / asked)) if asked else 0.0


def _options_of(kernel: Any) -> tuple[str, ...]:
    """The compiler's options for a `cuda_kernel`, a `RawKernel` or a kernel of Numba's."""
    most = getattr(kernel, "targetoptions", {}).get("max_registers")
    return (f"-maxrregcount={most}",) if most else tuple(getattr(kernel, "options", ()))


def _sampled(
    job: Job, kernel: Any, device: DeviceModel, allowance: Allowance | None
) -> tuple[Job, Samples, int, tuple[str, ...]]:
    """The job that was sampled, its samples, a thread's registers or zero, and the doubts."""
    assembled = as_ptx = None
    if isinstance(job, PythonJob):
        assembled, as_ptx = generated.compiled(job, getattr(kernel, "launch_bounds", ()), device)
    samples = sample(job, SampleSettings(_options_of(kernel), assembled, allowance=allowance))
    assembled, doubts = samples.box.assembled, samples.spread.doubts
    if as_ptx:  # the faults and the doubts, with their lines, have come from the Python
        samples = sample(as_ptx, SampleSettings(reports_faults=False, allowance=allowance))
    if not assembled:
        return (
            job,
            samples,
            0,
            (*doubts, "NVRTC has not assembled it, so its registers are not known"),
        )
    if not units.blocks_by_registers(job.launch, assembled.registers, device):
        problem = f"`{job.name}` cannot start: each thread needs {assembled.registers} registers, "
        problem += f"and a block of {job.launch.block_threads} has {device.registers:,} in all."
        raise KernelError(problem, "Use smaller blocks, or give the kernel launch bounds.")
    return as_ptx or job, samples, assembled.registers, (*doubts,)


def _waiting(
    samples: Samples, device: DeviceModel, resident: int, on_chip: int
) -> tuple[Traffic, Storage, float, float]:
    """What the box asks of the caches, and how long its blocks wait: in all, and at most."""
    storage = storage_of(samples.box, device, resident, on_chip)
    traffic = traffic_of(samples, device, resident, on_chip)
    return traffic, storage, *units.waiting(samples.box, traffic, storage, device)


def _timed(
    job: Job, samples: Samples, registers: int, scale: float, device: DeviceModel
) -> Estimate:
    (spread, box), count = samples, device.multiprocessors
    blocks, resident = box.blocks, units.resident_blocks(job.launch, job.on_chip, registers, device)
    traffic, storage, together, slowest = _waiting(samples, device, resident, job.on_chip)
    if spread.longest > 1.5 * box.longest:  # the slowest block is not in the box
        slowest = _waiting(Samples(spread, spread), device, resident, job.on_chip)[-1]
    busiest = scale * -(-blocks // count) * count / blocks  # some get one more block than others
    times = {
        "DRAM": scale * (units.dram(traffic, device) + storage.dram_seconds),
        "L2": scale * (units.l2(box, traffic, device, min(blocks, count)) + storage.l2_seconds),
        "L1 and on-chip memory": busiest * (units.l1(box, device) + storage.l1_seconds),
        "instruction issue": busiest * units.issue(box, device),
        "atomics": max(
            units.global_atomics(spread, device), busiest * units.on_chip_atomics(box, device)
        ),
        "latency": max(scale * together / min(blocks, resident * count), slowest),
        "starting blocks": job.launch.blocks / device.block_rate,
    }
    if storage.constant_seconds:
        times["constant memory"] = busiest * storage.constant_seconds
    if device.tensor_rate and box.total("tensor"):
        times["tensor cores"] = busiest * box.total("tensor") / device.tensor_rate
    moved = traffic.dram_bytes_read + traffic.dram_bytes_written + storage.dram_bytes
    limit = max(times, key=times.__getitem__)
    return Estimate(
        job.name,
        device,
        {unit: float(seconds) for unit, seconds in times.items()},
        _hit_rate(traffic.l2_sectors_read, box.total("sectors", "load")),
        _hit_rate(traffic.dram_bytes_read / SECTOR_BYTES, traffic.l2_sectors_read),
        float(scale * (moved + traffic.partly_written * SECTOR_BYTES)),
        registers,
        float(scale * box.total("own sectors") * SECTOR_BYTES),
        (),
        float(scale * box.total("issue")),
        {key: float(scale * n * SECTOR_BYTES) for key, n in box.sectors_by_array().items()},
        shares.lines_behind(limit, box, traffic, storage.dram_bytes),
    )


def estimated(
    job: Job,
    kernel: Any,
    device: DeviceModel,
    allowance: Allowance | None = None,
    *,
    with_gains: bool = True,
) -> Estimate:
    """The gains of the advice can take as long again as the rest, so they can be left out.

    For a job that is `tensor_cores.unrated`, only the counts and the advice mean anything.
    """
    sampled, samples, registers, doubts = _sampled(job, kernel, device, allowance)
    scale = samples.spread.work / samples.box.work  # the box may have more work than most blocks
    found = _timed(job, samples, registers, scale, device)

    def seconds_of(changed: Samples) -> float:
        return _timed(job, changed, registers, scale, device).seconds

    advice, gain = gains.advised(
        sampled, samples, found.seconds, seconds_of if with_gains else None
    )
    doubts += (tensor_cores.DOUBT,) * ("tensor cores" in found.times)
    found = replace(found, doubts=doubts, advice=advice, gain=gain)
    return found if sampled is job else generated.in_python(found, job, samples.box)


def estimate(
    function: Any,
    grid: Any,
    block: Any,
    args: Sequence[Any],
    shared_mem: int = 0,
    device: Named = None,
    **named: Any,
) -> Estimate:
    """Estimate the time of a launch with a model of a GPU. The arguments are left unchanged.

    It takes the kernels and the host arrays that `trace` takes, at their full size. `device` is the
    name of a GPU, or a file from `memcourse calibrate`; the default is MEMCOURSE_DEVICE, or
    "H100". Only a few blocks are run, so use `trace` to look for faults.
    """
    chosen = device_named(device)
    limit = chosen.on_chip_bytes_per_block
    job = prepare(
        "estimate", function, grid, block, args, shared_mem, on_chip_limit=limit, named=named
    )
    if refusal := tensor_cores.unrated(job, chosen):
        raise refusal
    return estimated(job, function, chosen)


def estimate_for(n: int | tuple[int, ...], body: Any, *args: Any, device: Named = None) -> Estimate:
    """Estimate the time of `parallel_for(n, body, *args)` on a GPU, as `estimate` does."""
    chosen = device_named(device)
    if refusal := tensor_cores.unrated(job := prepare_for(n, body, args), chosen):
        raise refusal
    return estimated(job, None, chosen)
