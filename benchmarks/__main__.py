"""`python -m benchmarks [NAME...]` prints a Markdown table, and fails if a target is missed."""

import datetime
import importlib
import math
import pkgutil
import shutil
import sys

import benchmarks
from benchmarks.common import Row
from memcourse.machine import gpu, host
from memcourse.measuring.results import number


def _line(row: Row) -> str:
    bounds = (("≥", row.at_least), ("≤", row.at_most))
    target = ", ".join(f"{sign} {bound:g}" for sign, bound in bounds if bound is not None)
    verdict = f"{target}: {'met' if row.met else 'MISSED'}" if target else ""
    result = f"{number(row.value)} {row.unit}" if row.unit or not math.isnan(row.value) else ""
    return f"| {row.what} | {result} | {verdict} |"


def main(wanted: list[str]) -> int:
    found = [module.name for module in pkgutil.iter_modules(benchmarks.__path__)]
    known = [
        name for name in found if name not in ("common", "launches", "tensor_forms", "__main__")
    ]
    if unknown := set(wanted) - set(known):
        sys.exit(f"No benchmark named {', '.join(sorted(unknown))}. There are: {', '.join(known)}.")
    card = gpu.device().name if gpu.available() else "No GPU"
    print(f"{card}; {host.name()}, {host.threads()} threads; {datetime.date.today()}\n")
    print("| Measure | Result | Target |\n|---|--:|---|")
    missed = False
    for name in wanted or known:
        module = importlib.import_module(f"benchmarks.{name}")
        lacking = [p for p in getattr(module, "NEEDS_PROGRAMS", ()) if not shutil.which(p)]
        lacking += ["a GPU"] * (module.NEEDS_GPU and not gpu.available())
        if lacking:
            print(f"| **{name}** | not run: needs {' and '.join(lacking)} | |")
            continue
        print(f"| **{name}** | | |")
        for row in module.run():
            print(_line(row), flush=True)
            missed |= not row.met
        if gpu.available():
            gpu.release()
    return missed


sys.exit(main(sys.argv[1:]))
