"""Compare module 15's stencils with the copy rate, and its sparse products with cuSPARSE.

The lecture's own cells time each kernel, and check its values on a small and on the large problem.
"""

from collections.abc import Iterator
from typing import Any

from benchmarks.common import Row, lesson
from memcourse import copy_rate
from memcourse.support.m15_stencils import matrices, steps

NEEDS_GPU = True
STENCILS = "slices slices-result one-point direct tiled tile-result marching wide"
PRODUCTS = "library row row-result lanes four-lanes ell short sliced uneven"
_CUT = "cut and sorted slices"


def cells(tags: str) -> dict[str, Any]:
    return lesson("15", *(f"show-{tag}" for tag in tags.split()))


def scattered(xp: Any, shape: Any = None) -> Any:
    """The same row lengths, with each row's entries spread over all the columns."""
    return matrices.power_law_matrix(xp, shape, reach=2**31 - 1)


def _products(title: str, products: steps.Products, best: dict[str, Any]) -> Iterator[Row]:
    """`best` names the formats that are studied further, each with its target."""
    library, *names = products.tables
    yield Row(f"{title}, {products[names[0]].rows:,} rows, {library}", products[library].ms, "ms")
    for name in names:
        yield Row(f"{title}, {name}, over cuSPARSE", products.gain(name), "×", best.get(name))
    for name in best:
        row = products[name]
        share = row.bytes / row.ms / 1e6 / row.copy_GBps
        yield Row(f"{title}, {name}, its bytes over the copy rate", share, "×")
        yield Row(f"{title}, {name}, conversion from CSR", products.conversion_ms(name), "ms")


def run() -> Iterator[Row]:
    yield Row("GPU copy rate", copy_rate(), "GB/s")
    tables = cells(STENCILS)["stencils"].tables
    title = f"Stencil, {tables['wide'].planes[0]} × 512 × 512"
    for name, table in tables.items():
        target = 0.8 if name == "wide" else None
        yield Row(f"{title}, {name}, over the copy rate", steps.share(table), "×", target)
    names = cells(PRODUCTS)
    yield from _products("27 points", names["even"], {"ELL": 1.15, "ELL in 16 bits": 1.15})
    yield from _products("Power law", names["uneven"], {_CUT: None})
    far = steps.Products(scattered, names["library"](scattered))
    far.add(_CUT, names["sliced_ell"], matrices.to_sliced, longest=64, window=4096)
    yield from _products("Power law, scattered", far, {_CUT: None})
