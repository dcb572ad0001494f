"""The picture of a learning curve."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from agents.training.progress import YARDSTICKS, Check
from osprey_env.support.files import replacing

_COLOURS = ("#1b7f5c", "#c2571a")


def draw_curve(path: Path, checks: Sequence[Check], par: float, title: str) -> None:
    figure = Figure(figsize=(7, 3.8), dpi=110, layout="constrained")
    axes = figure.add_subplot(
        title=title, xlabel="learner steps", ylabel="score, with 95% interval"
    )
    steps = [check.steps for check in checks]
    for name, colour in zip(YARDSTICKS, _COLOURS, strict=True):
        scores, lows, highs = zip(*(getattr(check, name) for check in checks), strict=True)
        axes.plot(steps, scores, "o-", color=colour, markersize=3, label=f"against {name}")
        axes.fill_between(steps, lows, highs, color=colour, alpha=0.15, linewidth=0)
    axes.axhline(par, color="grey", linestyle="--", linewidth=1, label="par")
    axes.set_xlim(left=0)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    with replacing(path) as file:
        figure.savefig(file, format="png")
