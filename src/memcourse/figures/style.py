"""One look for every figure, and the `Picture` that a notebook displays.

matplotlib is imported only when it is used, because a browser does not have it.
"""

import functools
import io
import textwrap
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from memcourse.measuring.values import UNKNOWN

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# The Okabe-Ito palette, which stays distinct under the common colour blindnesses.
BLUE, ORANGE, GREEN, RED = "#0072B2", "#E69F00", "#009E73", "#D55E00"
SKY, PURPLE, GREY, INK = "#56B4E9", "#CC79A7", "#7F7F7F", "#222222"
USEFUL, WASTED, FAINT, MUTED = GREEN, "#F6D3B8", "#E8E8E8", "#666666"
PALE_BLUE, PALE_GREEN = "#DDF0FB", "#BFE6DA"

# A name has one colour throughout the course.
MEANINGS = {
    **dict.fromkeys(("left", "F", "SoA", "interleaved", "pinned"), BLUE),
    **dict.fromkeys(("right", "C", "AoS", "contiguous", "pageable"), ORANGE),
    **dict.fromkeys(("tiled", "AoSoA", "zero-copy"), GREEN),
    **dict.fromkeys(("morton", "Morton", "managed"), PURPLE),
    **dict.fromkeys(("cuBLAS", "cuSPARSE", "model"), GREY),
}
CENTRED: Any = {"ha": "center", "va": "center"}
WIDTH = 8.6  # inches
SMALL = 10.5  # points: the least that a room can read on a slide
BETWEEN_NOTES = "  ·  "
_DPI = 150
_NO_FINDING = "A result is missing, so this figure is incomplete"
_RC: Any = {
    "font.size": 11,
    "text.color": INK,
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.titlesize": 11,
    "axes.axisbelow": True,
    "grid.color": FAINT,
    "legend.frameon": False,
    "figure.facecolor": "white",
}
P = ParamSpec("P")
R = TypeVar("R")


class Picture:
    def __init__(self, png: bytes, alt: str) -> None:
        self.png, self.alt = png, alt

    def __repr__(self) -> str:
        return f"[Figure: {self.alt}]"

    def _repr_png_(self) -> tuple[bytes, dict[str, Any]]:
        pixels = int.from_bytes(self.png[16:20])
        return self.png, {"alt": self.alt, "width": round(pixels * 92 / _DPI)}

    def save(self, path: str | Path) -> None:
        Path(path).write_bytes(self.png)


def styled(draw: Callable[P, R]) -> Callable[P, R]:
    """Draw in the course's style, leaving the learner's own matplotlib settings alone."""

    @functools.wraps(draw)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> R:
        import matplotlib

        with matplotlib.rc_context(_RC):
            return draw(*args, **kwargs)

    return wrapper


def colours(names: Iterable[Any]) -> dict[Any, str]:
    """Give each name its fixed colour if it has one, and otherwise a colour that is unused."""
    names = list(dict.fromkeys(names))
    taken = {MEANINGS[name] for name in names if name in MEANINGS}
    free = [c for c in (SKY, RED, GREEN, PURPLE, INK, BLUE, ORANGE) if c not in taken] * len(names)
    return {name: MEANINGS.get(name) or free.pop(0) for name in names}


def new_figure(height: float = 4.1) -> "Figure":
    from matplotlib.figure import Figure
    from matplotlib.layout_engine import ConstrainedLayoutEngine

    return Figure(figsize=(WIDTH, height), layout=ConstrainedLayoutEngine(h_pad=0.07, w_pad=0.07))


def _wrapped(footnote: str, width: int = 108) -> str:
    """Break between notes where possible, so that a stamp stays on one line."""
    first, *others = footnote.split(BETWEEN_NOTES)
    lines = [first]
    for note in others:
        joined = lines[-1] + BETWEEN_NOTES + note
        lines[-1:] = [joined] if len(joined) <= width else [lines[-1], note]
    return "\n".join(textwrap.fill(line, width) for line in lines)


def captions(title: str, alt: str, footnote: str) -> tuple[str, str, str]:
    """Return the title and the footnote in lines, and between them the whole alt text.

    That is the title, and then `alt`. What was computed from an unavailable result is left out.
    """
    title = _NO_FINDING if UNKNOWN in title else title
    alt = "" if UNKNOWN in alt else alt
    return textwrap.fill(title, 82), f"{title}. {alt}" if title else alt, _wrapped(footnote)


def png_of(figure: "Figure") -> bytes:
    """The PNG notes the size of its smallest text, in points."""
    from matplotlib.text import Text

    texts = [text for text in figure.findobj(Text) if text.get_text()]
    for text in texts:
        if UNKNOWN in text.get_text():
            text.set_text("")
    smallest = min((float(text.get_fontsize()) for text in texts), default=SMALL)
    data, about = io.BytesIO(), {"Software": None, "Smallest text": f"{smallest:g}"}
    figure.savefig(data, format="png", dpi=_DPI, metadata=about)
    return data.getvalue()


def finish(figure: "Figure", title: str, alt: str, footnote: str = "") -> Picture:
    """Add the title, which states the finding, and the footnote, which says where it is from."""
    title, alt, footnote = captions(title, alt, footnote)
    if title:
        figure.suptitle(title, x=0.01, ha="left", size=12.5, weight="bold")
    if footnote:
        figure.supxlabel(footnote, x=0.01, ha="left", size=SMALL, color=MUTED)
    return Picture(png_of(figure), alt)
