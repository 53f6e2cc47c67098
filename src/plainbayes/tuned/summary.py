"""What tuning found out about the rows, for the user."""

from typing import Any

import numpy as np

from plainbayes.explaining.description import describe_ranking
from plainbayes.explaining.printing import as_text, joined, printable
from plainbayes.explaining.telling_words import has_pieces
from plainbayes.families.terms import quoted
from plainbayes.model.model import Model
from plainbayes.tuned.text_family import TunedText
from plainbayes.words.cut import GAP

_WHAT_IS_NEW = {"rows": "new rows like these", "groups": "new groups", "times": "later rows"}
_MOST_LEAKS = 8


def summary(model: Model) -> str:
    """The quality to expect, what matters most, and any column that the user should look at."""
    found = model.notes.get("tuning")
    if not found:
        return ""
    if "accuracy" not in found:
        return joined(
            ["There are too few separate rows to estimate the model's quality on new ones."]
        )
    blocks = [_promise(found)]
    if model.settings.priors is not None:
        blocks[0] += (
            "\nThese figures are for the classes' shares in the training rows, not for your priors."
        )
    if found.get("beats_guessing", True):
        blocks += [*describe_ranking(model), *_telling_words(model)]
    blocks += [printable(_leak(*leak)) for leak in found["leaks"][:_MOST_LEAKS]]
    if group := found.get("group"):
        blocks.append(printable(
            f"Warning: rows with the same {group['column']!r} tend to share their label, as one "
            f"customer's rows do. For values of it that are new, expect {_figures(group)}. If that "
            "is what you will predict, name it with --group, or groups= in Python."
        ))  # fmt: skip
    return joined(blocks)


def _promise(found: dict[str, Any]) -> str:
    if "held_out" not in found:  # saved in format 1
        return (
            f"On the rows it was tuned on, each left out in turn, accuracy was "
            f"{found['accuracy']:.1%} and log loss {found['log_loss']:.3f}.\n"
            f"Always answering the commonest class scores {found['baseline']:.1%}."
        )
    lines = [
        f"On {_WHAT_IS_NEW[found['new']]}, expect {_figures(found)}.",
        f"Guessing from the classes' shares gives accuracy {found['baseline']:.1%}, "
        f"log loss {_loss(found['baseline_log_loss'])} and AUC 0.5.",
        f"Measured on {found['held_out']:,} rows that were held out of tuning and counting.",
    ]
    if found["copies"] > 0.05 * found["rows"]:
        lines.append(
            f"{found['copies']:,} rows repeat others, or nearly, and were held out with them."
        )
    if not found["beats_guessing"]:
        lines.append("The model is no better than guessing, so its answers stay near those shares.")
    return "\n".join(lines)


def _figures(found: dict[str, Any]) -> str:
    accuracy = f"accuracy {found['accuracy']:.1%} ± {2 * found['accuracy_error']:.1%}"
    loss = f"log loss {_loss(found['log_loss'])}"
    if found["auc"] is None:
        return f"{accuracy} and {loss}"
    return f"{accuracy}, {loss} and AUC {found['auc']:.3f}"


def _loss(value: float) -> str:
    """Where a class is very rare, all the difference lies beyond three decimals."""
    return f"{value:.3f}" if value >= 0.01 else f"{value:.5f}"


def _leak(name: Any, accuracy: float | None) -> str:
    name = repr(name) if isinstance(name, str) else f"column {name}"
    if accuracy is None:
        sign = f"whether {name} is filled in singles out one class"
    else:
        sign = f"{name} alone gets {accuracy:.1%} of the rows right"
    return (
        f"Warning: {sign}, so it may give the answer away. If it will not be known when you "
        "predict, give it the family 'ignore'."
    )


def _telling_words(model: Model) -> list[str]:
    blocks, largest = list[str](), np.sort(np.argsort(-model.class_weights, kind="stable")[:30])
    for part in model.parts:
        if isinstance(part.family, TunedText) and len(part.names) == 1:
            fitted = part.fitted(model.smoothing)
            by_class, words = part.family.telling_words(fitted, 200), []
            for texts in (fitted.tally.vocabulary.texts(by_class[c]) for c in largest):
                whole = [t for t in texts if not (GAP in t and has_pieces(part.family.cut))]
                words.append(", ".join(map(quoted, whole[:6])))
            rows = [[str(model.classes[c]), own] for c, own in zip(largest, words, strict=True)]
            blocks.append(as_text([["class", f"telling words in {part.names[0]}"], *rows]))
    return blocks
