"""What tuning found out about the rows, for the user."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from plainbayes.arrays import Floats
from plainbayes.columns.frame import Names
from plainbayes.model.model import Model
from plainbayes.model.printing import as_text, printable
from plainbayes.tuned.text_family import TunedText
from plainbayes.tuned.view_weights import View, Weights, margins_and_rivals, softplus

_FEWEST_ROWS = 30  # to estimate anything from
_MOST_SHOWN = 8

ColumnViews = dict[tuple[int, ...], list[View]]


def findings(
    fitted: Weights, unseen: Floats, groups: list[tuple[ColumnViews, Names]]
) -> dict[str, Any]:
    """Plain data, to be saved with the model. It holds no value from any row."""
    labels, weights = fitted.labels, fitted.row_weights
    if fitted.n_cases < _FEWEST_ROWS:
        return {"rows": round(fitted.n_cases)}
    weights = weights / weights.sum()
    baseline = float(np.bincount(labels, weights).max())
    influence: dict[Hashable, float] = {}
    leaks = []
    for by_columns, names in groups:
        for columns, views in by_columns.items():
            share = fitted.influence(views)
            for name in [names[j] for j in columns] or ["the counts"]:
                influence[name] = influence.get(name, 0) + share / max(len(columns), 1)
            if len(columns) == 1 and views and len(views[0].table) < 0.9 * fitted.n_cases:
                alone = max(weights @ (fitted.choices(view) == labels) for view in views)
                if 1 - alone < 0.05 * (1 - baseline):
                    leaks.append([names[columns[0]], float(alone)])
    total = sum(influence.values()) or 1
    ranked = sorted(influence.items(), key=lambda item: -item[1])[:_MOST_SHOWN]
    return {
        "rows": round(fitted.n_cases),
        "accuracy": float(weights @ (unseen.argmax(axis=1) == labels)),
        "baseline": baseline,
        "log_loss": float(weights @ softplus(-margins_and_rivals(unseen, labels)[0])),
        "columns": [[name, share / total] for name, share in ranked if share > 0.005 * total],
        "leaks": leaks[:_MOST_SHOWN],
    }


def summary(model: Model) -> str:
    """The quality to expect, what matters most, and any column that seems to be the answer."""
    found = model.notes.get("tuning")
    if not found:
        return ""
    if "accuracy" not in found:
        return "There are too few rows to estimate the model's quality on new ones."
    accuracy = found["accuracy"]
    # Two standard errors, after Agresti and Coull so that a perfect score has some too.
    smoothed = (accuracy * found["rows"] + 2) / (found["rows"] + 4)
    margin = 2 * np.sqrt(smoothed * (1 - smoothed) / (found["rows"] + 4))
    blocks = [
        f"On new rows like these, expect accuracy {accuracy:.1%} ± {margin:.1%} and log loss "
        f"{found['log_loss']:.3f}.\n"
        f"Always answering the commonest class scores {found['baseline']:.1%}."
    ]
    if len(model.schema.used) > 1 and found["columns"]:
        rows = [[str(name), f"{share:.0%}"] for name, share in found["columns"]]
        blocks.append(as_text([["columns that matter most", "share of the evidence"], *rows]))
    blocks += _telling_words(model)
    blocks += [
        printable(
            f"Warning: {name!r} alone gets {alone:.1%} of the rows right, so it may give the "
            f"answer away. If it will not be known when you predict, give it the family 'ignore'."
        )
        for name, alone in found["leaks"]
    ]
    return "\n\n".join(blocks)


def _telling_words(model: Model) -> list[str]:
    blocks, largest = [], np.sort(np.argsort(-model.class_weights, kind="stable")[:30])
    for part in model.parts:
        if isinstance(part.family, TunedText) and len(part.names) == 1:
            fitted = part.fitted(model.smoothing)
            by_class = part.family.telling_words(fitted, 6)
            words = [", ".join(fitted.tally.vocabulary.texts(by_class[c])) for c in largest]
            rows = [[str(model.classes[c]), own] for c, own in zip(largest, words, strict=True)]
            blocks.append(as_text([["class", f"telling words in {part.names[0]}"], *rows]))
    return blocks
