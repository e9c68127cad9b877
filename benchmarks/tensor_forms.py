"""`python -m benchmarks.tensor_forms [tuned] [engine]` checks and times the forms of module 16.

It prints the best of each kind, for `TUNED` and `TUNED_ENGINE` in the module's products.py. A form
that faults leaves CUDA unusable in its process, so a new process takes the forms that remain.
"""

import itertools
import multiprocessing
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from typing import Any

from benchmarks.tensor_cores import verify
from memcourse.machine import gpu
from memcourse.support.m16_tensor_cores import products, steps

Settings = dict[str, Any]
SIDES = 4096, 8192
_TILES = [(128, 128, 2), (128, 128, 3), (128, 256, 3), (128, 256, 4), (256, 128, 3), (256, 128, 4)]
_ENGINES = [(4, 0), (4, 1), (4, 2), (3, 4)]  # stages and slots that fit together
FORMS: dict[str, list[Settings]] = {
    "tuned": [
        dict(rows=rows, cols=cols, stages=stages, band=band)
        for (rows, cols, stages), band in itertools.product(_TILES, (1, 8, 16))
    ],
    "engine": [
        {},  # the simplest comes first, and then each feature alone
        *(dict(band=16), dict(persistent=True), dict(slots=2)),
        *(
            dict(stages=stages, band=band, persistent=True, slots=slots)
            for (stages, slots), band in itertools.product(_ENGINES, (8, 16))
        ),
    ],
}


def shares(kind: str, settings: Settings) -> list[float]:
    """Check a form, and return its speed over that of cuBLAS, for each side."""
    import cupy

    form = getattr(products, kind)(**settings)
    verify(cupy, form)
    return [steps.beside_cublas(cupy, form, n, rounds=6)["share"] for n in SIDES]


def tried(kind: str, measure: Callable[..., Any] = shares) -> Iterator[tuple[Settings, Any]]:
    """Yield each form's settings, with its result or its error."""
    waiting = list(FORMS[kind])
    while waiting:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as worker:
            while waiting:
                done = worker.submit(measure, kind, settings := waiting.pop(0))
                yield settings, done.exception() or done.result()
                if done.exception():
                    break


def main(kinds: list[str]) -> int:
    if unknown := set(kinds) - set(FORMS):
        sys.exit(f"There are no forms named {', '.join(sorted(unknown))}. Use tuned or engine.")
    if reason := gpu.why_not():
        sys.exit(f"Timing the forms needs a GPU: {reason}.")
    print(f"{gpu.device().name}; speeds over that of cuBLAS\n")
    print(f"| Form | {' | '.join(f'{n}³' for n in SIDES)} |\n|---|--:|--:|")
    best, failed = {}, False
    for kind in kinds or FORMS:
        for settings, result in tried(kind):
            if isinstance(result, BaseException):
                cells = f"{type(result).__name__}: {str(result).partition(chr(10))[0]} | "
                failed |= not products.why_not(getattr(products, kind)(**settings), gpu.device())
            else:
                cells = " | ".join(f"{share:.3f}" for share in result)
                score = 2 * result[0] + result[1]  # the lecture times the first side
                best[kind] = max(best.get(kind, (0, "")), (score, str(settings)))
            print(f"| {kind} {settings} | {cells} |", flush=True)
    print("", *(f"The best {kind} form: {found[1]}" for kind, found in best.items()), sep="\n")
    return failed


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
