"""The reports' plots, as SVG."""

import io
import warnings
from collections.abc import Mapping, Sequence

import matplotlib
from matplotlib.figure import Figure

from redfirst.lab.studies.scoring import HEURISTICS, PAPER, label

CONTROL, HEURISTIC, OURS = "#c9ced4", "#9cc3e4", "#f0a3a0"
LINES = {
    "optimal": ("#1d2329", ":"),
    "smart": ("#c2272d", "-"),
    "method-diff-addtl": ("#7b3fa0", "-"),
    "method-addtl": ("#1f6fb2", "-"),
    "method-total": ("#1f6fb2", "--"),
    "random": ("#7d8791", "--"),
    "untreated": ("#7d8791", "-"),
}

Panels = Mapping[str, Mapping[str, Sequence[float]]]
"""For each granularity, the values of each technique."""


def box_plots(panels: Panels) -> bytes:
    figure = Figure(figsize=(10, 4.4), layout="constrained")
    for axes, (granularity, values) in zip(figure.subplots(1, len(panels), sharey=True), panels.items(), strict=True):
        names = list(reversed(list(values)))
        drawn = axes.boxplot(
            [values[name] for name in names],
            orientation="horizontal",
            patch_artist=True,
            widths=0.65,
            medianprops={"color": "black"},
            flierprops={"markersize": 3},
        )
        for box, name in zip(drawn["boxes"], names, strict=True):
            box.set_facecolor(HEURISTIC if name in HEURISTICS else CONTROL if name in PAPER else OURS)
        axes.set_yticks(range(1, len(names) + 1), map(label, names))
        axes.set(title=f"Test-{granularity} level", xlabel="APFD", xlim=(0, 101))
    return _svg(figure)


def detection_curves(panels: Panels) -> bytes:
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    for axes, (granularity, curves) in zip(figure.subplots(1, len(panels), sharey=True), panels.items(), strict=True):
        for name, (colour, dashes) in LINES.items():
            axes.plot(curves[name], color=colour, linestyle=dashes, label=label(name))
        axes.set(title=f"Test-{granularity} level", xlabel="Share of the suite run (%)", xlim=(0, 100), ylim=(0, 101))
    figure.axes[0].set_ylabel("Faults detected (%)")
    figure.axes[-1].legend(loc="lower right", frameon=False, fontsize="small")
    return _svg(figure)


def stacked_shares(bars: Sequence[tuple[str, Sequence[int]]], legend: Sequence[str]) -> bytes:
    figure = Figure(figsize=(10, 1.2 + 0.38 * len(bars)), layout="constrained")
    axes = figure.subplots()
    starts = [0.0] * len(bars)
    for place, (name, colour) in enumerate(zip(legend, (HEURISTIC, OURS, CONTROL), strict=True)):
        widths = [100 * counts[place] / sum(counts) for _, counts in bars]
        drawn = axes.barh(range(len(bars)), widths, left=starts, color=colour, label=name)
        axes.bar_label(drawn, [f"{width:.0f}%" if width >= 4 else "" for width in widths], label_type="center")
        starts = [start + width for start, width in zip(starts, widths, strict=True)]
    axes.set_yticks(range(len(bars)), [name for name, _ in bars], parse_math=False)
    axes.set(xlabel="Share of cases (%)", xlim=(0, 100))
    axes.invert_yaxis()
    figure.legend(loc="outside upper center", ncols=len(legend), frameon=False)
    return _svg(figure)


def _svg(figure: Figure) -> bytes:
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(axis="x", color="#e6e9ec")
        axes.set_axisbelow(True)
    buffer = io.BytesIO()
    # The viewer draws the text, so it does not matter which glyphs our own fonts lack.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "redfirst"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
    return buffer.getvalue()
