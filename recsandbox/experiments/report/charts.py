"""Small Matplotlib figures that read well in a grid, on a phone and in a paper."""

import io
import textwrap
import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache, partial
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import font_manager, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from recsandbox.experiments.evaluation.estimates import Estimate
from recsandbox.experiments.evaluation.lifts import Lift
from recsandbox.experiments.evaluation.metrics import describe
from recsandbox.experiments.results.findings import Chart
from recsandbox.support.text import printable

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
"""Okabe and Ito's palette, which colour-blind readers can tell apart."""
MARKERS, DASHES, GREY = "osD^v", ("-", "--", ":", "-."), "#888888"
WIDE_FONTS = (
    "Noto Sans", "WenQuanYi", ("Droid Sans "
    "Fallback"), "Arial Unicode", "PingFang", "Hiragino Sans", "Microsoft YaHei",
    "Malgun Gothic", "Nirmala UI",
)  # fmt: skip
"""How the names start of fonts with scripts that Matplotlib's own lacks. A PDF uses any that is installed."""
MOST_ROWS = 40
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
    "svg.fonttype": "none",  # text stays text, so a browser draws any script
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
    with warnings.catch_warnings(action="ignore"):  # of glyphs that no font here has
        with rc_context(_STYLE | {"font.family": ["DejaVu Sans", *_wide_fonts(), "sans-serif"]}):
            figure = Figure(figsize=(width, height), layout="constrained")
            draw(figure.subplots())
            figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
            figure.set_layout_engine("none")
        for text in figure.findobj(Text):
            text.set_fontfamily(["DejaVu Sans", "sans-serif"])
        with rc_context(_STYLE):
            figure.savefig(svg, format="svg", metadata={"Date": None})
    return printable(svg.getvalue()), pdf.getvalue()


@cache
def _wide_fonts() -> list[str]:
    fonts = font_manager.fontManager.ttflist
    return sorted(
        {font.name for font in fonts if font.name.startswith(WIDE_FONTS) and font.weight == 400}
    )


def dots(
    name: str, caption: str, estimates: Mapping[str, Estimate], zero: bool = False, axis: str = ""
) -> Chart:
    """A dot with its value and interval for each label. `axis` says what they measure, if `name` does not."""
    rows = dict(list(estimates.items())[:MOST_ROWS])

    def draw(axes: Axes) -> None:
        ends = np.array([(each.value, each.low, each.high) for each in rows.values()])
        _ranges(axes, np.arange(len(rows)), ends, 0, "")
        digits = max(2 - int(np.floor(np.log10(np.nan_to_num(abs(ends[:, 0])).max() or 1))), 0)
        _rows(axes, list(rows), [f"{value:{'+' * zero}.{digits}f}" for value in ends[:, 0]], zero)
        axes.set(xlabel=_wrapped(axis or describe(name).label, 40))

    return chart(
        name, caption, draw, height=0.8 + _row_height(rows) * len(rows), width=_width(rows)
    )


def lifts(name: str, found: Mapping[str, Lift], limits: Mapping[str, float]) -> Chart:
    """Each label's lift and interval by both witnesses, with a mark at the gate's limit if it has one."""
    rows = dict(list(found.items())[:MOST_ROWS])

    def draw(axes: Axes) -> None:
        places, both = np.arange(len(rows)), any(lift.real for lift in rows.values())
        witnesses = {"agents" if both else "lift": list(rows.values())}
        witnesses |= {"held-out behaviour": [lift.real for lift in rows.values()]} if both else {}  # type: ignore[misc]
        for number, (label, own) in enumerate(witnesses.items()):
            ends = np.array(
                [(lift.value, *lift.interval) if lift else (np.nan,) * 3 for lift in own]
            )
            ends[np.isnan(ends[:, 1]) & bool(number)] = np.nan
            _ranges(axes, places + 0.3 * number - 0.15 * both, ends, number, label)
        if limits:
            marks = [limits.get(label, np.nan) for label in rows]
            axes.plot(marks, places, "|", ms=16, mew=2, color="black", label="the gate's limit")
        _rows(
            axes,
            list(rows),
            [
                f"{lift.value:+.{int(abs(lift.value) < 0.1)}%}".replace("+nan%", "n/a")
                for lift in rows.values()
            ],
            True,
        )
        # A wide held-out interval may run off the edge, or it would squeeze all else.
        kept = [
            0,
            *limits.values(),
            *(end for lift in rows.values() for end in (lift.value, *lift.interval)),
        ]
        kept += [
            lift.real.value
            for lift in rows.values()
            if lift.real and not np.isnan(lift.real.interval[0])
        ]
        room = 0.3 * (np.nanmax(kept) - np.nanmin(kept)) or 1
        axes.set_xlim(*np.clip(axes.get_xlim(), np.nanmin(kept) - room, np.nanmax(kept) + room))
        axes.xaxis.set_major_formatter(lambda share, _: f"{round(100 * share, 6):g}%")
        axes.set(xlabel="lift, with its 95% interval")
        legend(axes, columns=3)

    return chart(name, "", draw, height=1 + 0.3 * len(rows), width=4.6)


def _ranges(axes: Axes, places: np.ndarray, ends: np.ndarray, number: int, label: str) -> None:
    """Add a series of values and their intervals, each in its row."""
    axes.hlines(places, ends[:, 1], ends[:, 2], color=COLOURS[number], lw=1.5)
    axes.plot(ends[:, 0], places, MARKERS[number], ms=4.5, color=COLOURS[number], label=label)


def _rows(axes: Axes, labels: Sequence[str], values: Sequence[str], zero: bool) -> None:
    """Name each row on the left, and give its value on the right."""
    axes.set_yticks(range(len(labels)), [_wrapped(label, 26) for label in labels])
    for place, value in enumerate(values):
        axes.text(
            1.03, place, value, transform=axes.get_yaxis_transform(), va="center", color=COLOURS[0]
        )
    axes.set(ylim=(len(labels) - 0.5, -0.5))
    axes.locator_params("x", nbins=4)
    axes.grid(axis="x")
    if zero:
        axes.axvline(0, color=GREY, lw=0.8)


def _row_height(labels: Collection[str]) -> float:
    return 0.12 + 0.13 * max(_wrapped(label, 26).count("\n") + 1 for label in labels)


def _width(labels: Collection[str]) -> float:
    return 3.6 if max(map(len, labels)) < 16 else 4.4


def lines(
    name: str,
    caption: str,
    x_label: str,
    x: Sequence[float],
    series: Mapping[str, Sequence[Estimate]],
    axis: str = "",
) -> Chart:
    """A line with its intervals for each label."""
    tables = {
        label: pd.DataFrame(point.row() for point in points) for label, points in series.items()
    }
    return curves(name, caption, x_label, axis or name, x, tables)


def curves(
    name: str,
    caption: str,
    x_label: str,
    y_label: str,
    x: Sequence[float],
    series: Mapping[str, pd.DataFrame],
) -> Chart:
    """As `lines`, for tables of value, low and high. Each line is moved a little aside, so that
    none hides another."""

    def draw(axes: Axes) -> None:
        step = min(np.diff(sorted(x)), default=1) * min(0.12, 0.6 / len(series))
        for number, (label, rows) in enumerate(series.items()):
            places, colour = (
                np.add(x, step * (number - (len(series) - 1) / 2)),
                COLOURS[number % len(COLOURS)],
            )
            style: Any = {
                "marker": MARKERS[number % len(MARKERS)],
                "ls": DASHES[number % len(DASHES)],
                "color": colour,
            }
            axes.plot(
                places,
                rows["value"],
                ms=3.5 if len(x) < 15 else 0,
                lw=1.3,
                label=_wrapped(label, 22),
                **style,
            )
            if len(x) < 15:
                axes.vlines(places, rows["low"], rows["high"], color=colour, lw=0.8)
            else:
                axes.fill_between(places, rows["low"], rows["high"], color=colour, alpha=0.12, lw=0)
        axes.set(xlabel=x_label, ylabel=_wrapped(y_label, 32), xticks=x[:: 1 + len(x) // 12])
        axes.grid(axis="y")
        if any(series):
            legend(axes)

    return chart(
        name,
        f"{caption}{'; ' * bool(caption)}with 95% intervals",
        draw,
        height=2.7 + 0.08 * len(series),
    )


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
        axes.axline((0, 0), slope=1, color=GREY, lw=0.8, label="where chances are right")
        axes.errorbar(
            stated,
            [e.value for e in real],
            [e.half_width for e in real],
            fmt="o-",
            ms=4,
            color=COLOURS[0],
            label="agents",
        )
        axes.set(xlabel="the agents' chance of watching", ylabel="share that people chose")
        legend(axes)

    return chart("Calibration", "with 95% intervals", draw, height=3)


def against(
    name: str,
    caption: str,
    x_label: str,
    y_label: str,
    points: Mapping[str, tuple[float, float]],
) -> Chart:
    """Two measures that ought to be equal. Each point has a number, which the key names."""

    def draw(axes: Axes) -> None:
        axes.axline((0, 0), slope=1, color=GREY, lw=0.8, label="where they agree")
        for number, (label, point) in enumerate(
            sorted(points.items(), key=lambda each: each[1]), 1
        ):
            axes.plot(*point, "o", ms=3, color=COLOURS[0])
            axes.plot([], [], " ", label=f"{number}  {_wrapped(label, 40)}")
            # Neighbours' numbers go to other sides and distances, so that close points can be told apart.
            way, far = (-1) ** number, 8 + 9 * (number // 2 % 3)
            line = {"arrowstyle": "-", "lw": 0.4, "color": GREY, "shrinkA": 0}
            axes.annotate(
                str(number),
                point,
                (way * far, -way * far),
                textcoords="offset points",
                size=7,
                ha="center",
                va="center",
                arrowprops=line,
            )
        axes.margins(0.15)
        axes.set(xlabel=x_label, ylabel=y_label)
        axes.figure.legend(loc="outside lower center", ncols=2, fontsize=7, handlelength=1)

    return chart(name, caption, draw, height=3.4 + 0.075 * len(points), width=4.4)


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
        for colour, label in zip(COLOURS, ("raises", "lowers"), strict=False):
            axes.plot([], [], color=colour, label=label)
        legend(axes)
        axes.set(xlim=(-1.25, 1.25), ylim=(-1, 1.15))
        axes.set_axis_off()

    return chart(name, caption, draw, height=3.2)


def legend(axes: Axes, columns: int = 2) -> None:
    """Put the key above the axes."""
    axes.figure.legend(
        loc="outside upper center",
        ncols=columns,
        borderaxespad=0.2,
        columnspacing=1,
        handletextpad=0.4,
    )


def _wrapped(label: str, width: int) -> str:
    # Matplotlib leaves a label that starts with _ out of the key.
    return textwrap.fill(printable(label), width, max_lines=3, placeholder="…").replace(
        "_", "\u200b_", label.startswith("_")
    )
