"""The lecture's fastest stencil. It is `marching`, with four points for each thread in each plane.

A block has 32 × 8 threads, and covers 128 × 8 × 4 points. Wide loads must be aligned, so the length
of a row of `u` must be a multiple of 4.
"""

# An annotation would change the key of a recording, so this is written as in a notebook.
# mypy: allow-untyped-defs

import numpy as np

from memcourse import blockIdx, kernel, local_array, threadIdx, unrolled


def fetch(four, u, k, j, i):
    """Load four points with one wide load, or give zeros outside the grid."""
    if 0 <= k < u.shape[0] and 0 <= j < u.shape[1]:
        four[0:4] = u[k, j, i : i + 4]
    else:
        four[0:4] = 0


@kernel
def wide(u, out, a, b):
    below, here = local_array(np.float32, 4), local_array(np.float32, 4)
    above, new = local_array(np.float32, 4), local_array(np.float32, 4)
    north, south = local_array(np.float32, 4), local_array(np.float32, 4)
    nz, ny, nx = u.shape
    i, j, first = 4 * (blockIdx.x * 32 + threadIdx.x), blockIdx.y * 8 + threadIdx.y, blockIdx.z * 4
    if j < ny and i < nx:
        fetch(below, u, first - 1, j, i)
        fetch(here, u, first, j, i)
        for k in range(first, min(first + 4, nz)):
            fetch(above, u, k + 1, j, i)
            fetch(north, u, k, j - 1, i)
            fetch(south, u, k, j + 1, i)
            west = u[k, j, i - 1] if i > 0 else np.float32(0)
            east = u[k, j, i + 4] if i + 4 < nx else np.float32(0)
            for n in unrolled(4):
                near = (here[n - 1] if n > 0 else west) + (here[n + 1] if n < 3 else east)
                new[n] = a * here[n] + b * (near + north[n] + south[n] + below[n] + above[n])
            out[k, j, i : i + 4] = new[0:4]
            below[0:4] = here[0:4]
            here[0:4] = above[0:4]
