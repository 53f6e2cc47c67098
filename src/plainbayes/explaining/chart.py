"""An explanation as a chart: the odds of one class against another, from prior to posterior.

It is plain HTML with its styles inline, which every notebook shows, on a light or a dark ground.
"""

import html
import math

import numpy as np

from plainbayes.explaining.calculation import Calculation
from plainbayes.explaining.odds_steps import factor, percent, steps
from plainbayes.explaining.printing import printable

FOR, AGAINST = "#8b5cf6", "#6f7d90"
_LONGEST_NAME = 120
_GRID = (
    "display:grid;grid-template-columns:fit-content(46%) minmax(0,1fr) auto;gap:0 .7em;"
    "align-items:center;max-width:76em;font:13px/1.35 system-ui,sans-serif;overflow-wrap:anywhere"
)
_SIDES = "grid-column:2/-1;display:flex;gap:1em;font-weight:600"
_TRACK = "position:relative;align-self:stretch;min-height:1.8em"


def chart(calculation: Calculation, rival: int | None = None) -> str:
    """The prediction against the class at position `rival`, or else against the runner-up."""
    classes, posterior = calculation.classes, calculation.posterior
    if len(classes) < 2:
        return ""
    first, second = calculation.contenders()
    rival = second if rival is None else rival
    path = steps(calculation, first, rival)
    moves = np.array([step.log_odds for step in path])
    beyond = np.abs(moves[np.isfinite(moves)]).sum() + 1  # stands for infinity
    ends = np.nan_to_num(moves, posinf=beyond, neginf=-beyond).cumsum().tolist()
    last = ends[-1]
    if not np.isfinite(moves).all():  # factors of zero are weighed by their number instead
        last = math.copysign(abs(last), posterior[first] - posterior[rival])
    low, high = min(0, last, *ends), max(0, last, *ends)
    margin = max(0.03 * (high - low), 0.05)

    def row(name: str, start: float, end: float, figure: str, style: str = "") -> str:
        zero, left, right = (
            100 * (x - low + margin) / (high - low + 2 * margin) for x in (0, *sorted((start, end)))
        )
        return (
            f'<div style="padding:2px 0;{style}">{name}</div><div style="{_TRACK}">'
            f'<i style="position:absolute;inset:0 auto 0 {zero:.1f}%;border-left:1px solid #8888">'
            f'</i><i style="position:absolute;top:calc(50% - 7px);height:14px;min-width:1px;left:'
            f'{left:.1f}%;width:{right - left:.1f}%;background:{FOR if end > start else AGAINST}">'
            f'</i></div><div style="text-align:right;white-space:nowrap;{style}">{figure}</div>'
        )

    ours, theirs = _escaped(str(classes[first])), _escaped(str(classes[rival]))

    def both(chances: np.ndarray) -> str:
        return (
            f'<span style="color:{FOR}">{_escaped(percent(chances[first]))}</span><br>'
            f'<span style="color:{AGAINST}">{_escaped(percent(chances[rival]))}</span>'
        )

    rows = [
        f'<div style="{_SIDES}"><span style="flex:1;color:{AGAINST}">←&nbsp;{theirs}</span>'
        f'<span style="flex:1;color:{FOR};text-align:right">{ours}&nbsp;→</span></div>',
        row("prior", 0, ends[0], both(np.exp(calculation.log_prior)), "font-weight:600"),
        *(
            row(_escaped(step.name), start, end, factor(step.log_odds))
            for step, start, end in zip(path[1:], ends, ends[1:], strict=False)
        ),
        row("posterior", 0, last, both(posterior), "font-weight:600"),
    ]
    return f'<div style="{_GRID}">{"".join(rows)}</div>'


def shortened(text: str) -> str:
    """A name or a value as a page shows it."""
    return printable(text if len(text) <= _LONGEST_NAME else text[: _LONGEST_NAME - 1] + "…")


def _escaped(text: str) -> str:
    return html.escape(shortened(text))
