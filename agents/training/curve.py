"""The picture of a learning curve."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from agents.training.progress import YARDSTICKS, Check
from osprey_env.support.files import replacing

_COLOURS = ("#1b7f5c", "#c2571a")
_STRATEGIES = {"favourite": ("favourite move", "#2166ac"), "mixed": ("mixed strategy", "#7b4fa3")}


def draw_curve(path: Path, checks: Sequence[Check], par: float, title: str) -> None:
    exact = [check for check in checks if check.exact]
    figure = Figure(figsize=(7, 6 if exact else 3.8), dpi=110, layout="constrained")
    panels = figure.subplots(2 if exact else 1, sharex=True, squeeze=False).ravel()
    _draw_scores(panels[0], checks, par)
    if exact:
        _draw_exploitability(panels[1], exact)
    panels[0].set_title(title, wrap=True)
    panels[-1].set(xlabel="learner steps", xlim=(0, None))
    panels[-1].xaxis.set_major_formatter(EngFormatter(sep=""))
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    with replacing(path) as file:
        figure.savefig(file, format="png")


def _draw_exploitability(axes: Any, checks: Sequence[Check]) -> None:
    steps = [check.steps for check in checks]
    for name, (label, colour) in _STRATEGIES.items():
        figures = [check.exact[name] for check in checks]
        axes.plot(steps, figures, "o-", color=colour, markersize=3, label=label)
    axes.set(ylabel="exact exploitability", ylim=(0, None))


def _draw_scores(axes: Any, checks: Sequence[Check], par: float) -> None:
    axes.set_ylabel("score, with 95% interval")
    steps = [check.steps for check in checks]
    for name, colour in zip(YARDSTICKS, _COLOURS, strict=True):
        scores, lows, highs = zip(*(getattr(check, name) for check in checks), strict=True)
        axes.plot(steps, scores, "o-", color=colour, markersize=3, label=f"against {name}")
        axes.fill_between(steps, lows, highs, color=colour, alpha=0.15, linewidth=0)
    axes.axhline(par, color="grey", linestyle="--", linewidth=1, label="par")
