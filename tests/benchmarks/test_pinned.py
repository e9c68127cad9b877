"""The benchmark reports a pipeline's time only if its values are right."""

import numpy as np
import pytest

from benchmarks.common import lesson
from benchmarks.pinned import checked_ms

WANT = np.arange(8.0)


def timed(chunks_written):
    result = WANT.copy()  # as the last pipeline left it

    def pipeline():
        result[:chunks_written] = WANT[:chunks_written]

    return checked_ms(lesson("06", "show-copy-sweep"), result, WANT, 8, pipeline)


def test_a_right_pipeline_is_timed():
    assert timed(8) > 0


@pytest.mark.parametrize("chunks_written", [0, 7])
def test_a_pipeline_that_leaves_chunks_out_is_rejected(chunks_written):
    with pytest.raises(AssertionError, match=r"wrong values in 8 chunk\(s\)"):
        timed(chunks_written)
