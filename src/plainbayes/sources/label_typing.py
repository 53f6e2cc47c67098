"""The label column: what type its classes have, and whether it holds classes at all."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from plainbayes.errors import CellError, DataError
from plainbayes.limits import MOST_CLASSES
from plainbayes.sources.source import ReadAgain
from plainbayes.values import written_numbers as numbers
from plainbayes.values.kinds import CODE_PATTERN, NO_LEVEL, Notation
from plainbayes.values.labels import SEVERAL_LABELS, Label, too_many_classes
from plainbayes.values.near_matches import KnownClasses, case_key, tidy, typed_label
from plainbayes.values.single import shown

_DTYPES: dict[type, Any] = {str: pl.String, int: pl.Int64, float: pl.Float64, bool: pl.Boolean}
_CODE = re.compile(CODE_PATTERN)


@dataclass
class LabelTyping:
    """While no class is `known`, the `type` of the classes is a guess."""

    name: str
    type: type
    notation: Notation
    known: KnownClasses = field(default_factory=lambda: KnownClasses([]))
    spellings: dict[str, str] = field(default_factory=dict)  # the first of each, by `case_key`

    @classmethod
    def of_classes(cls, name: str, classes: Sequence[Label], notation: Notation) -> "LabelTyping":
        """Labels typed like these classes, of which there is at least one."""
        known = KnownClasses(classes, is_exact=notation.label_case == "keep")
        return cls(name, type(classes[0]), notation, known)

    @classmethod
    def guess(cls, column: pl.Series, notation: Notation, trusted: bool) -> "LabelTyping":
        """From the first labels. Unless `trusted`, a column that looks like none is refused."""
        texts = label_texts(column, notation).drop_nulls()
        if not trusted:
            _refuse_non_labels(column.name, texts)
        no_values, distinct = notation.no_values(), texts.unique().head(MOST_CLASSES + 1)
        filled = [text for text in distinct if text.lower() not in no_values]
        for like, own in ((int, filled), (bool, distinct.to_list())):
            if own and all(_guessed_label(text, like) is not None for text in own):
                return cls(column.name, like, notation)
        return cls(column.name, str, notation)

    def typed(self, column: pl.Series) -> pl.Series:
        """Any column as classes; null where a row has none."""
        texts = label_texts(column, self.notation).alias(self.name)
        distinct = texts.unique(maintain_order=True).drop_nulls()
        if len(distinct) > MOST_CLASSES:
            raise too_many_classes(self.name)
        labels = []
        for text in distinct:
            try:
                labels.append(self._label(text))
            except CellError as error:
                raise CellError(self.name, (texts == text).arg_true()[0], error.problem) from None
        classes = pl.Series(labels, dtype=_DTYPES[self.type])
        if self.type is str and classes.equals(distinct):
            return texts
        return texts.replace_strict(distinct, classes, default=None, return_dtype=classes.dtype)

    def _label(self, text: str) -> Label | None:
        if self.type is str:
            return self._spelling(text)
        if text.lower() in self.notation.no_values():
            return None
        if self.known.type is not None:
            return self.known.read(text)
        if (label := _guessed_label(text, self.type)) is None:
            self.type = str
            raise ReadAgain(f"The label {shown(text)} is unlike those before it.")
        return label

    def _spelling(self, text: str) -> Label:
        if (label := self.known.read(text)) in self.known:
            return label
        text = tidy(text)
        if self.notation.label_case == "keep":
            return text
        first = self.spellings.setdefault(case_key(text), text)
        if first != text and self.notation.label_case is None:
            raise DataError(
                f"The labels {shown(first)} and {shown(text)} in column {self.name!r} differ only "
                "in case or form. Pass --label-case merge if they are one class, or else "
                "--label-case keep."
            )
        return first


def label_texts(column: pl.Series, notation: Notation) -> pl.Series:
    """Any column as stripped strings, null where a row has no label."""
    if column.dtype.is_nested():
        raise DataError(f"Column {column.name!r} is no class label: a row {SEVERAL_LABELS}")
    if column.dtype.is_float():
        column = column.fill_nan(None)
    return column.cast(pl.String).str.strip_chars().replace([*NO_LEVEL, *notation.missing], None)


def _guessed_label(text: str, like: type) -> Label | None:
    """Nothing is guessed that would lose a label's digits, or make a boolean of a number."""
    if _CODE.match(text) or (like is bool and text.isdecimal()):
        return None
    return typed_label(text, like)


def _refuse_non_labels(name: str, labels: pl.Series) -> None:
    texts = numbers.filled(labels).drop_nulls()
    values = texts.str.normalize("NFKC").str.replace(",", ".").cast(pl.Float64, strict=False)
    labels = values if len(values) and not values.has_nulls() else labels
    counts, rows = labels.unique_counts(), len(labels)
    singles = int((counts == 1).sum())
    if labels.dtype.is_float() and (labels % 1 != 0).any():
        suspect = len(counts) > min(20, rows / 3)  # half stars are classes; prices are not
    elif labels.dtype.is_float() and len(counts) > 50:
        span = labels.to_numpy().max() - labels.to_numpy().min()
        suspect = singles > len(counts) / 10 and span > 3 * len(counts)
    else:
        suspect = False
    if suspect or (rows >= 10 and singles > (0.9 if rows < 50 else 0.5) * rows):
        raise DataError(
            f"Column {name!r} is no class label: its {len(counts):,} different values in "
            f"{rows:,} rows look like a measurement or an identifier. Choose another --target or "
            f"group the values; if each really is a class, pass --family '{name}=categorical'."
        )
