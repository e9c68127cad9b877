"""Measure the corpus on a GPU: `python -m tests.tracer.ptx.measure tests/data/ptx-hardware.json`.

It needs NumPy, CuPy, cuda-bindings, `ncu` and `compute-sanitizer`, and not memcourse. The stage
for other languages also needs Numba CUDA, Triton and PyTorch. Each stage runs in a process of its
own, so one that fails loses nothing else. After a kernel faults, a new process takes the launches
that remain. The processes' output is kept beside the result, in a .log file. Results that the file
already holds are kept, unless they are stale or are measured again.

With `--corpus tensor`, it measures those for tensor cores, for tests/data/tensor-hardware.json.
"""

import argparse
import contextlib
import csv
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[3]
if not __package__:  # run as a file
    sys.path[0] = str(ROOT)

from tests.tracer.ptx import outputs  # noqa: E402
from tests.tracer.ptx.launches import LAUNCHES  # noqa: E402
from tests.tracer.ptx.other_languages import KERNELS, OTHERS  # noqa: E402
from tests.tracer.ptx.random_kernels import RANDOM  # noqa: E402
from tests.tracer.ptx.tensor_launches import IN_CUDA, IN_TRITON  # noqa: E402

METRICS = {
    f"{space}_{kind}.{count}": metric.format(op)
    for kind, op in (("loads", "ld"), ("stores", "st"))
    for space, count, metric in (
        ("global", "requests", "l1tex__t_requests_pipe_lsu_mem_global_op_{}.sum"),
        ("global", "sectors", "l1tex__t_sectors_pipe_lsu_mem_global_op_{}.sum"),
        ("shared", "wavefronts", "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_{}.sum"),
    )
}
NCU = ["ncu", "--csv", "--page=raw", "--print-units=base", "--clock-control=none"]
NCU += ["--cache-control=none", f"--metrics={','.join(METRICS.values())}"]
RACECHECK = ["compute-sanitizer", "--tool", "racecheck", "--print-limit", "0"]
WORKER = [sys.executable, "-m", "tests.tracer.ptx.measure"]
FATAL = re.compile(r"illegal|misaligned|launch_?fail", re.IGNORECASE)  # CUDA cannot go on
STAGES = ("values", "racecheck", "counts", "others")

# A tag is part of its kernel's name and its file's name, so it shows in what the tools print.
TAGGED = {f"launch{k:03}x": launch for k, launch in enumerate(LAUNCHES + RANDOM + IN_CUDA)}
CUDA = list(TAGGED)
TAGGED |= {launch.kernel: launch for launch in OTHERS + IN_TRITON}
CORPORA = {"tensor": [tag for tag, launch in TAGGED.items() if launch in IN_CUDA + IN_TRITON]}
CORPORA["general"] = [tag for tag in TAGGED if tag not in CORPORA["tensor"]]


def tags_in(text):
    return [tag for tag in TAGGED if tag in text]


# Compiling


def include_options():
    from cuda.pathfinder import find_nvidia_header_directory

    folders = []
    for library in ("cudart", "cccl"):
        with contextlib.suppress(Exception):  # the toolkit's own folder is tried next
            folders.append(find_nvidia_header_directory(library))
    folders += ["/usr/local/cuda/include", "/usr/local/cuda/include/cccl"]
    return [f"-I{folder}" for folder in folders if folder and Path(folder).is_dir()]


def compile_cubin(tag, folder, architecture, includes):
    """Write TAG.cubin, and the kernel's name in it as TAG.name."""
    from cuda.bindings import nvrtc

    def checked(status, *values):
        if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
            log = bytearray(nvrtc.nvrtcGetProgramLogSize(program)[1])
            nvrtc.nvrtcGetProgramLog(program, log)
            raise RuntimeError(f"{status!r}\n{log.decode()}")
        return values[0] if values else None

    launch = TAGGED[tag]
    plain = launch.kernel.partition("<")[0]
    source = re.sub(rf"\b{plain}\b", f"{plain}_{tag}", launch.source)
    name = launch.kernel.replace(plain, f"{plain}_{tag}", 1).encode()
    program = nvrtc.nvrtcCreateProgram(source.encode(), f"{tag}.cu".encode(), 0, [], [])[1]
    checked(*nvrtc.nvrtcAddNameExpression(program, name))
    flags = f"-arch={architecture}", "-lineinfo", "--std=c++17", "-default-device"
    options = [o.encode() for o in (*flags, *includes)]
    checked(*nvrtc.nvrtcCompileProgram(program, len(options), options))
    cubin = bytearray(checked(*nvrtc.nvrtcGetCUBINSize(program)))
    checked(*nvrtc.nvrtcGetCUBIN(program, cubin))
    (folder / f"{tag}.cubin").write_bytes(cubin)
    (folder / f"{tag}.name").write_bytes(checked(*nvrtc.nvrtcGetLoweredName(program, name)))


# Launching. Arrays travel as bytes, so that no kernel runs but the one that is measured.


def extents(value):
    return value if isinstance(value, tuple) else (value,)


def run_cuda(tag, folder):
    import cupy

    launch = TAGGED[tag]
    module = cupy.RawModule(path=str(folder / f"{tag}.cubin"))
    function = module.get_function((folder / f"{tag}.name").read_text())
    for name, value in launch.symbols().items():
        target = cupy.ndarray((value.nbytes,), np.uint8, module.get_global(name))
        target.set(value.reshape(-1).view(np.uint8))

    def sent(value):
        if isinstance(value, np.ndarray):
            return cupy.asarray(value.reshape(-1).view(np.uint8))
        return np.array([value]) if isinstance(value, np.void) else value  # a struct, by value

    arguments = launch.arguments()
    on_gpu = tuple(map(sent, arguments))
    function(extents(launch.grid), extents(launch.block), on_gpu, shared_mem=launch.shared_mem)
    cupy.cuda.runtime.deviceSynchronize()
    return [
        there.get().view(here.dtype).reshape(here.shape) if isinstance(here, np.ndarray) else here
        for here, there in zip(arguments, on_gpu, strict=True)
    ]


def run_other(launch):
    if launch.file == "numba" and not hasattr(np, "row_stack"):
        np.row_stack = lambda tup: np.vstack(tup)  # numba-cuda 0.30 needs it; NumPy 2.5 lacks it
    function, where = launch.function(), (extents(launch.grid), extents(launch.block))
    if launch.file == "triton":
        import torch

        os.environ["DISABLE_MMA_V3"] = "1"  # the tracer has `mma.sync`, and no `wgmma`
        send, fetch = (lambda a: torch.from_numpy(a).cuda()), (lambda a: a.cpu().numpy())
        where = where[0]
    elif launch.file == "numba":
        from numba import cuda

        send, fetch = cuda.to_device, lambda a: a.copy_to_host()
    else:
        import cupy

        send, fetch = cupy.asarray, cupy.asnumpy
    arguments = launch.arguments()
    is_array = [isinstance(value, np.ndarray) for value in arguments]
    on_gpu = [send(a) if array else a for a, array in zip(arguments, is_array, strict=True)]
    function[where](*on_gpu)
    return [fetch(a) if array else a for a, array in zip(on_gpu, is_array, strict=True)]


def machine():
    import cupy
    from cuda.bindings import nvrtc

    runtime = cupy.cuda.runtime
    version = runtime.runtimeGetVersion()
    return {
        "card": runtime.getDeviceProperties(0)["name"].decode(),
        "cuda": f"{version // 1000}.{version % 1000 // 10}",
        "nvrtc": "{1}.{2}".format(*nvrtc.nvrtcVersion()),
    }


def work(job):
    """Do one process's share of a stage, and note each launch's result as soon as it is known."""
    folder, name = Path(job["folder"]), job["name"]
    includes = include_options() if name.startswith("compile") else None
    if name in ("values", "counts"):
        with contextlib.suppress(Exception):  # the launches will report why the GPU is unusable
            (folder / "machine.json").write_text(json.dumps(machine()))
    with (folder / f"{name}.jsonl").open("w", buffering=1) as notes:
        for tag in job["tags"]:
            if time.time() > job["until"]:
                print(f"Out of time before {tag}.")
                break
            print(json.dumps([tag, None]), file=notes)
            try:
                if includes is not None:
                    compile_cubin(tag, folder, job["architecture"], includes)
                    continue
                launch = TAGGED[tag]
                result = run_cuda(tag, folder) if tag in CUDA else run_other(launch)
                print(json.dumps([tag, outputs.describe(launch, result)]), file=notes)
            except Exception as error:
                print(f"Failed: {TAGGED[tag].name}\n{traceback.format_exc()}", flush=True)
                if FATAL.search(str(error)):
                    sys.exit(1)


# Reading what the tools print


def counts_in(log):
    rows = csv.DictReader(line for line in log.splitlines() if line.startswith('"'))
    counts = {}
    for row in rows:
        for tag in tags_in(row.get("Kernel Name") or ""):
            with contextlib.suppress(KeyError, ValueError):  # ncu prints n/a for a failed pass
                counts[tag] = {
                    name: round(float(row[metric].replace(",", "")))
                    for name, metric in METRICS.items()
                }
    return counts


def hazards_in(log):
    """The tags of the launches with a hazard, or None if racecheck did not run to its end."""
    if "RACECHECK SUMMARY" not in log or "Device not supported" in log:
        return None
    lines = (line for line in log.splitlines() if line.startswith("====") and "access at" in line)
    return set(tags_in("\n".join(lines)))


class Stages:
    def __init__(self, folder, architecture, seconds):
        self.folder, self.architecture = folder, architecture
        self.started, self.seconds, self.logs = time.time(), seconds, {}

    def run(self, name, tags, share, tool=()):
        """Run workers until `share` of all the time has passed. List their logs and outputs."""
        end, finished = self.started + share * self.seconds, []
        while tags and time.time() < end:
            log, begun = self._worker(name, tags, end, tool)
            finished.append((log, {tag: v for tag, v in begun.items() if v is not None}))
            if not begun or "Out of time" in log:
                break
            tags = tags[len(begun) :]
        return finished

    def _worker(self, name, tags, end, tool):
        """Return one process's log, and its launches with their outputs, or None if they failed."""
        job = {"name": name, "tags": tags, "folder": str(self.folder)}
        job |= {"architecture": self.architecture, "until": end - 0.04 * self.seconds}
        path, notes = self.folder / f"{name}.log", self.folder / f"{name}.jsonl"
        notes.write_text("")
        began = time.time()
        with path.open("w") as log:
            try:
                command = [*tool, *WORKER, "--job", json.dumps(job)]
                process = subprocess.Popen(
                    command, stdout=log, stderr=log, cwd=ROOT, start_new_session=True
                )
                status = process.wait(max(end - began, 0))
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
                status = "out of time"
            except OSError as error:
                status = error
        text = path.read_text(errors="replace")
        begun = dict(map(json.loads, notes.read_text().split("\n")[:-1]))
        done = sum(value is not None for value in begun.values())
        heading = f"{name}: status {status}, {time.time() - began:.1f} s, {done} of {len(tags)}"
        self.logs[heading] = text
        if not name.startswith("compile") or text or status:
            print(heading, flush=True)
            if status or done < len(tags):
                print(text[-700:], flush=True)
        return text, begun


def measure(path, wanted=STAGES, architecture="sm_90", seconds=68, corpus="general"):
    data = json.loads(path.read_text()) if path.exists() else {"launches": {}}
    entries, chosen = {}, {tag: TAGGED[tag] for tag in CORPORA[corpus]}
    cuda, others = ([tag for tag in chosen if (tag in CUDA) == is_cuda] for is_cuda in (1, 0))
    for tag, launch in chosen.items():
        digest, earlier = launch.digest(), data["launches"].get(launch.name, {})
        entries[tag] = earlier if earlier.get("digest") == digest else {"digest": digest}

    def keep(field, found):
        for tag, value in found.items():
            entries[tag][field] = value
        with contextlib.suppress(OSError):
            data.update(json.loads((stages.folder / "machine.json").read_text()))
        facts = json.dumps({key: value for key, value in data.items() if key != "launches"})[1:-1]
        rows = ",\n".join(
            f"{json.dumps(TAGGED[tag].name)}:{json.dumps(entry, separators=(',', ':'))}"
            for tag, entry in entries.items()
        )
        path.write_text(f'{{{facts}{", " if facts else ""}"launches": {{\n{rows}\n}}}}\n')
        logs = (f"## {heading}\n{text}" for heading, text in list(stages.logs.items()))
        path.with_suffix(".log").write_text("\n".join(logs))

    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(64) as pool:
        stages = Stages(Path(folder), architecture, seconds)
        values = [
            pool.submit(stages.run, name, [t for t in others if chosen[t].file == name], 0.42)
            for name in (KERNELS if "others" in wanted else ())
        ]
        if set(wanted) - {"others"}:
            cores = min(os.cpu_count(), 16)
            list(pool.map(lambda k: stages.run(f"compile{k}", cuda[k::cores], 0.35), range(cores)))
        if "values" in wanted:
            values.append(pool.submit(stages.run, "values", cuda, 0.45))
        if "racecheck" in wanted:
            for log, ran in stages.run("racecheck", cuda, 0.48, RACECHECK):
                if (hazards := hazards_in(log)) is not None:
                    keep("racecheck", {tag: tag in hazards for tag in ran})
        for future in values:
            for _, ran in future.result():
                keep("outputs", ran)
        # The counters are read while nothing else uses the GPU.
        profiled = {
            "counts": ([tag for tag in cuda if chosen[tag] not in RANDOM], 0.85),
            "others": (others, 1),
        }
        for name, (tags, share) in profiled.items():
            for log, ran in stages.run(name, tags, share, NCU) if name in wanted else ():
                keep("outputs", {t: v for t, v in ran.items() if "outputs" not in entries[t]})
                keep("counts", counts_in(log))
        keep("outputs", {})  # the logs are wanted most when nothing was measured
    for field in ("outputs", "racecheck", "counts"):
        print(f"{field}: {sum(field in entry for entry in entries.values())} launches")


def main():
    if sys.argv[1:2] == ["--job"]:
        return work(json.loads(sys.argv[2]))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path)
    parser.add_argument("--stages", nargs="+", choices=STAGES, default=STAGES)
    parser.add_argument("--architecture", default="sm_90")
    parser.add_argument("--seconds", type=float, default=68, help="the limit for all stages")
    parser.add_argument("--corpus", choices=CORPORA, default="general")
    options = parser.parse_args()
    measure(options.path, options.stages, options.architecture, options.seconds, options.corpus)


if __name__ == "__main__":
    main()
