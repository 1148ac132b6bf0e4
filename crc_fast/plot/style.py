"""What the figures share. Nothing here changes Matplotlib's settings."""

from typing import Any, TypeAlias

Axes: TypeAlias = Any

# Okabe and Ito's colours, less the yellow. Lines differ in their dashes too, for print.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
DASHES = ("solid", (0, (5, 1.5)), (0, (1.2, 1.2)), (0, (5, 1.2, 1.2, 1.2)))
GREY = "0.45"


def axes(ax: Axes | None, size: tuple[float, float] = (6.4, 4.4)) -> Axes:
    """The given axes, or those of a new pyplot figure of this size, without their upper frame."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=size, layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def plain(text: Any) -> str:
    """A user's text, which Matplotlib would take for mathematics between two dollar signs."""
    return str(text).replace("$", r"\$")


def line(k: int) -> dict[str, Any]:
    """The look of the k-th of some unordered lines."""
    return {"color": COLOURS[k % len(COLOURS)], "linestyle": DASHES[k % len(DASHES)]}


def graded(n: int) -> list[Any]:
    """Colours for n ordered groups, from the best to the worst."""
    if n <= 3:
        return [[COLOURS[0]], [COLOURS[0], COLOURS[1]], [COLOURS[0], COLOURS[4], COLOURS[1]]][n - 1]
    from matplotlib import colormaps

    return [colormaps["plasma"](0.87 * k / (n - 1)) for k in range(n)]


def legend(ax: Axes, handles: list[Any], labels: list[Any], **options: Any) -> None:
    """With the labels as they are, even one that begins with an underscore."""
    made = ax.legend(handles, [" "] * len(handles), **{"frameon": False, "fontsize": 8} | options)
    for text, label in zip(made.get_texts(), labels, strict=True):
        text.set_text(plain(label))
