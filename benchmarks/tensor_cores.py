"""Compare module 16's products with cuBLAS, and with the times that `estimate` gives them.

The data is random. Each form is checked on small shapes and on the timed one, and is timed in
turns with cuBLAS.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from benchmarks.common import Row, lesson
from memcourse import estimate
from memcourse.machine import gpu
from memcourse.models.estimates.devices import device_named
from memcourse.support.m16_tensor_cores import products, steps
from memcourse.support.m16_tensor_cores.products import Form

NEEDS_GPU = True
ROUNDS = 12
# M, N and K: one trip, fewer trips than stages, a band that is not full, and uneven shares.
SHAPES = [(256, 256, 64), (512, 256, 128), (768, 1280, 448), (4864, 2304, 320)]
TARGETS = {
    (4096, "more stages"): 0.5,
    (4096, "the tuned engine"): 0.9,
    (8192, "the tuned engine"): 0.85,
}


def lecture_forms() -> dict[str, Form]:
    names = lesson("16", "show-kernel", "show-start-copies", "show-two-stages")
    places = {"plain": "row * 8 + chunk", "padded": "row * 9 + chunk", "swizzled": products.SWIZZLE}
    return {
        **{f"{name} tiles": products.written(names["one_stage"], p) for name, p in places.items()},
        "two stages": products.written(names["two_stages"], products.SWIZZLE, stages=2),
        "more stages": products.tuned(**products.TUNED),
        "more stages, for small chips": products.tuned(**products.TUNED_FOR_SMALL_CHIPS),
        "the copy engine": products.engine(),
        "the tuned engine": products.engine(**products.TUNED_ENGINE),
    }


def verify(cupy: Any, form: Form) -> None:
    for shape in SHAPES:
        arrays = steps.matrices(cupy, *shape)
        products.launcher(cupy, form, *arrays)()
        steps.require_product(cupy, *arrays)


def estimated_tflops(form: Form, n: int, device: Any) -> float:
    A, B, C = np.zeros((3, n, n), np.float16)
    launch = products.portable_launch(form, A, B, C)
    return 2 * n**3 / estimate(*launch, device=device).seconds / 1e12


def _estimate(name: str, form: Form, measured: float) -> Row:
    """It is judged only if MEMCOURSE_DEVICE, or else the H100, is the GPU that was timed."""
    what, device = f"4096³, {name}, error of `estimate`", device_named()
    if device.name != gpu.device().name or not device.tensor_rate:
        why = "MEMCOURSE_DEVICE must name a file for this GPU, with a rate for tensor cores"
        return Row(f"{what}: not run, because {why}", np.nan, "")
    ratio = estimated_tflops(form, 4096, device) / measured
    return Row(what, max(ratio, 1 / ratio), "×", at_most=2)


def run() -> Iterator[Row]:
    import cupy

    for name, form in lecture_forms().items():
        if reason := products.why_not(form, gpu.device()):
            yield Row(f"{name}: not run, because {reason}", np.nan, "")
            continue
        verify(cupy, form)
        for n in 4096, 8192:
            speeds, title = steps.beside_cublas(cupy, form, n, ROUNDS), f"{n}³, {name}"
            yield Row(title, speeds["TFLOPs"], "TFLOP/s")
            if target := TARGETS.get((n, name)):
                yield Row(f"{title}, cuBLAS in turns with it", speeds["cuBLAS_TFLOPs"], "TFLOP/s")
            yield Row(f"{title}, over cuBLAS", speeds["share"], "×", at_least=target)
            if n == 4096 and not form.engine:
                yield _estimate(name, form, speeds["TFLOPs"])
