"""Draws the latencies as a chart."""

# mypy: disable-error-code="import-not-found"

from collections.abc import Mapping
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bench.harness.engines import ENGINES
from bench.harness.summary import Costs

_BAR_COLOUR = "#d9772b"
_PEER_MARKERS = {
    "onnxruntime": ("o", "#1b4f8a"),
    "openvino": ("s", "#58a6d6"),
    "openvino-default": ("P", "#2f7fb0"),
    "ncnn": ("^", "#1d7a55"),
    "litert": ("v", "#a03a68"),
    "mnn": ("D", "#55505c"),
}


def _speeds(latencies: Mapping[str, Costs], engine: str) -> dict[int, float]:
    """For each row in which the engine ran, its speed as a multiple of the fastest peer's."""
    speeds = {}
    for row, costs in enumerate(latencies.values()):
        peers = [cost for peer, cost in costs.items() if peer in _PEER_MARKERS]
        if peers and engine in costs:
            speeds[row] = min(peers) / costs[engine]
    return speeds


def _draw_panel(axes: Axes, latencies: Mapping[str, Costs]) -> None:
    if speeds := _speeds(latencies, "tercel"):
        bars = axes.barh(list(speeds), list(speeds.values()), height=0.62, color=_BAR_COLOUR, label="Tercel")
        # Beyond the line, where no peer's mark can be.
        for bar, speed in zip(bars, speeds.values(), strict=True):
            axes.annotate(f"   {speed:.2f}x", (max(speed, 1), bar.get_center()[1]), va="center")
    for peer, (marker, colour) in _PEER_MARKERS.items():
        if speeds := _speeds(latencies, peer):
            style = {"marker": marker, "color": colour, "edgecolor": "white", "linewidth": 0.6, "zorder": 3}
            axes.scatter(list(speeds.values()), list(speeds), label=ENGINES[peer].title, **style)
    axes.axvline(1, color="black", linewidth=0.7)
    axes.set_yticks(range(len(latencies)), list(latencies))
    axes.set_ylim(len(latencies) - 0.5, -0.5)
    axes.set_xmargin(0.15)
    axes.set_xlabel("Speed relative to the fastest peer")
    axes.spines[["top", "right"]].set_visible(False)


def draw(latencies_by_threads: Mapping[int, Mapping[str, Costs]], setting: str, path: Path) -> None:
    """A panel for each number of threads. The file's suffix chooses its format."""
    rows = max(map(len, latencies_by_threads.values()))
    figure = Figure(figsize=(10, 1.6 + 0.3 * rows), layout="constrained")
    (panels,) = figure.subplots(ncols=len(latencies_by_threads), sharex=True, sharey=True, squeeze=False)
    for axes, (threads, latencies) in zip(panels, latencies_by_threads.items(), strict=True):
        _draw_panel(axes, latencies)
        axes.set_title(f"{threads} thread{'s' if threads > 1 else ''}")
    panels[0].set_xlim(left=0)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=5, frameon=False)
    figure.supxlabel(setting, fontsize="small")
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(path)
