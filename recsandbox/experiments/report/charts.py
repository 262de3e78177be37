"""Small Matplotlib figures that read well in a grid, on a phone and in a paper."""

import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from recsandbox.experiments.evaluation.estimates import Estimate
from recsandbox.experiments.results.findings import Chart
from recsandbox.support.text import printable

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
"""Okabe and Ito's palette, which colour-blind readers can tell apart."""
_STYLE: Any = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#888888",
    "axes.axisbelow": True,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "legend.fontsize": 8,
    "text.parse_math": False,
    "svg.hashsalt": "recsandbox",
}


def chart(
    name: str, caption: str, draw: Callable[[Axes], None], height: float = 2.6, width: float = 3.6
) -> Chart:
    """A chart that `draw` fills in when a report wants it. Sizes are in inches."""
    return Chart(name=name, caption=caption, draw=partial(render, draw, width, height))


def render(draw: Callable[[Axes], None], width: float, height: float) -> tuple[str, bytes]:
    """What `draw` draws, as SVG and as PDF."""
    svg, pdf = io.StringIO(), io.BytesIO()
    with rc_context(_STYLE), warnings.catch_warnings(action="ignore"):  # glyphs that a font lacks
        figure = Figure(figsize=(width, height), layout="constrained")
        draw(figure.subplots())
        figure.savefig(svg, format="svg", metadata={"Date": None})
        figure.set_layout_engine("none")
        figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return printable(svg.getvalue()), pdf.getvalue()


def dots(name: str, caption: str, estimates: Mapping[str, Estimate], zero: bool = False) -> Chart:
    """A dot and its interval for each label."""

    def draw(axes: Axes) -> None:
        values, margins = np.array([(e.value, e.half_width) for e in estimates.values()]).T
        axes.errorbar(values, range(len(values)), xerr=margins, fmt="o", ms=4, color=COLOURS[0])
        axes.set_yticks(range(len(values)), [_short(label) for label in estimates])
        axes.set(ylim=(len(values) - 0.5, -0.5), xlabel=name)
        axes.locator_params("x", nbins=5)
        axes.grid(axis="x")
        if zero:
            axes.axvline(0, color="#888888", lw=0.8)

    return chart(name, caption, draw, height=0.7 + 0.25 * len(estimates))


def lines(
    name: str,
    caption: str,
    x_label: str,
    x: Sequence[float],
    series: Mapping[str, Sequence[Estimate]],
) -> Chart:
    """A line with its interval for each label."""

    def draw(axes: Axes) -> None:
        for label, points in series.items():
            values, low, high = np.array([(e.value, e.low, e.high) for e in points]).T
            band(axes, x, values, low, high, label)
        axes.set(xlabel=x_label, ylabel=name, xticks=x[:: 1 + len(x) // 12])
        legend(axes)

    return chart(name, caption, draw, height=2.9)


def band(axes: Axes, x: Any, values: Any, low: Any, high: Any, label: str = "") -> None:
    """Add a line with its interval, in the next colour."""
    colour = COLOURS[len(axes.lines) % len(COLOURS)]
    axes.plot(x, values, "o-", ms=3 if len(x) < 15 else 1.5, color=colour, label=_short(label))
    axes.fill_between(x, low, high, color=colour, alpha=0.15, lw=0)
    axes.grid(visible=True, axis="y")


def bars(
    name: str, caption: str, x_label: str, labels: Sequence[str], series: Mapping[str, Any]
) -> Chart:
    """Shares side by side."""

    def draw(axes: Axes) -> None:
        width, middles = 0.8 / len(series), np.arange(len(labels))
        for at, (colour, (label, shares)) in enumerate(zip(cycle(COLOURS), series.items())):
            axes.bar(middles - 0.4 + (at + 0.5) * width, shares, width, color=colour, label=label)
        axes.set_xticks(middles, labels)
        axes.set(xlabel=x_label, ylabel="share")
        axes.grid(axis="y")
        legend(axes)

    return chart(name, caption, draw)


def calibration(stated: Sequence[float], real: Sequence[Estimate]) -> Chart:
    """The real rate of choosing, against the `stated` chance."""

    def draw(axes: Axes) -> None:
        axes.axline((0, 0), slope=1, color="#888888", lw=0.8)
        axes.errorbar(
            stated,
            [e.value for e in real],
            [e.half_width for e in real],
            fmt="o-",
            ms=4,
            color=COLOURS[0],
        )
        axes.set(xlabel="p_watch", ylabel="share that people chose")

    return chart("Calibration", "on the diagonal, stated chances are right", draw, height=3)


def against(
    name: str,
    caption: str,
    x_label: str,
    y_label: str,
    points: Mapping[str, tuple[float, float]],
    named: Sequence[str],
) -> Chart:
    """Two measures that ought to be equal. The `named` points stand out, with a key."""

    def draw(axes: Axes) -> None:
        axes.axline((0, 0), slope=1, color="#888888", lw=0.8)
        others = np.array([point for label, point in points.items() if label not in named])
        axes.plot(*others.T, "o", ms=4, color=COLOURS[0])
        for colour, label in zip(COLOURS[1:], named, strict=False):
            axes.plot(*points[label], "D", ms=5, color=colour, label=label)
        legend(axes, columns=1)
        axes.set(xlabel=x_label, ylabel=y_label)

    return chart(name, caption, draw, height=3)


def graph(name: str, caption: str, nodes: Sequence[str], edges: pd.DataFrame) -> Chart:
    """Nodes on a ring. An arrow is as thick as its weight and as solid as it is stable."""
    angles = np.pi / 2 - 2 * np.pi * np.arange(len(nodes)) / len(nodes)
    at = dict(zip(nodes, np.c_[np.cos(angles), np.sin(angles)], strict=True))

    def draw(axes: Axes) -> None:
        for node, place in at.items():
            axes.annotate(
                node,
                place,
                ha="center",
                va="center",
                bbox={"boxstyle": "round", "fc": "#f1f7fb", "ec": "#888888"},
            )
        for edge in edges.itertuples():
            start, end, colour = at[edge.cause], at[edge.effect], COLOURS[int(edge.value < 0)]
            arrow = {
                "arrowstyle": "-|>",
                "lw": 0.6 + 2 * min(abs(edge.value), 1),
                "color": colour,
                "shrinkA": 24,
                "shrinkB": 24,
            }
            axes.annotate(
                "", end, start, arrowprops=arrow | {"alpha": 0.25 + 0.75 * edge.stability}
            )
            label, patch = (
                f"{edge.value:.2f} ({edge.stability:.0%})",
                {"fc": "white", "ec": "none", "pad": 0.5},
            )
            axes.annotate(label, (start + end) / 2, ha="center", va="center", size=6.5, bbox=patch)
        axes.set(xlim=(-1.25, 1.25), ylim=(-1, 1.15))
        axes.set_axis_off()

    return chart(name, caption, draw, height=3.2)


def legend(axes: Axes, columns: int = 2) -> None:
    """Put the key above the axes."""
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=columns, borderaxespad=0.2)


def _short(label: str) -> str:
    return printable(label if len(label) <= 28 else label[:27] + "…")
