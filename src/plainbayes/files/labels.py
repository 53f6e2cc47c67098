"""The label column: what type its classes have, and whether it holds classes at all."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from plainbayes.columns.labels import Label, too_many_classes
from plainbayes.columns.values import shown
from plainbayes.errors import CellError, DataError
from plainbayes.files import numbers
from plainbayes.files.flags import ReadOptions
from plainbayes.files.kinds import CODE_PATTERN, Misguessed
from plainbayes.files.levels import Known, case_key, tidied
from plainbayes.limits import MOST_CLASSES

_DTYPES: dict[type, Any] = {str: pl.String, int: pl.Int64, float: pl.Float64, bool: pl.Boolean}
_TRUTH = {"true": True, "false": False}


@dataclass
class LabelTyping:
    """`guessed` is true while no model has fixed the type of the classes."""

    name: str
    type: type
    reading: ReadOptions
    known: Known = field(default_factory=lambda: Known(()))
    guessed: bool = False
    spellings: dict[str, str] = field(default_factory=dict)  # the first of each, by `case_key`

    @classmethod
    def of_classes(cls, name: str, classes: Sequence[Label], reading: ReadOptions) -> "LabelTyping":
        """Labels typed like these classes, of which there is at least one."""
        known = [] if reading.label_case == "keep" else map(str, classes)
        return cls(name, type(classes[0]), reading, Known(known))

    @classmethod
    def guess(cls, column: pl.Series, reading: ReadOptions, trusted: bool) -> "LabelTyping":
        """From the first labels. Unless `trusted`, a column that looks like none is refused."""
        texts = label_texts(column, reading)
        values = _numbers(numbers.filled(texts).drop_nulls())
        numeric = len(values) > 0 and not values.has_nulls()
        if not trusted:
            _refuse_non_labels(column.name, values if numeric else texts.drop_nulls())
        chosen: type = str
        if numeric and _whole(values).all() and not texts.str.contains(CODE_PATTERN).any():
            chosen = int
        elif texts.count() and texts.str.to_lowercase().is_in(list(_TRUTH)).all():
            chosen = bool
        return cls(column.name, chosen, reading, guessed=True)

    def texts(self, column: pl.Series) -> pl.Series:
        """The labels as written; null where a row has none."""
        texts = label_texts(column, self.reading).alias(self.name)
        if self.type is not str:
            distinct = texts.unique().drop_nulls()
            if len(absent := distinct.filter(numbers.filled(distinct).is_null())):
                return texts.replace(absent.to_list(), None)
        return texts

    def typed(self, texts: pl.Series) -> pl.Series:
        """Labels, none of them missing, as classes."""
        distinct = texts.unique(maintain_order=True)
        if len(distinct) > MOST_CLASSES:
            raise too_many_classes(self.name)
        if self.type is str:
            classes = pl.Series([self._spelling(text) for text in distinct], dtype=pl.String)
            if classes.equals(distinct):
                return texts
        elif self.type is bool:
            truth = _TRUTH if self.guessed else {**_TRUTH, "1": True, "0": False}
            classes = pl.Series([truth.get(text.lower()) for text in distinct], dtype=pl.Boolean)
        else:
            values = _numbers(distinct)
            exact = distinct.cast(pl.Int64, strict=False)
            rounded = values.set(~_whole(values).fill_null(False), None).cast(pl.Int64)
            classes = exact.fill_null(rounded).cast(_DTYPES[self.type])
        odd = classes.is_null()
        if self.guessed and self.type is not str:
            odd |= distinct.str.contains(CODE_PATTERN)
        if odd.any():
            text = distinct.filter(odd)[0]
            like = "true or false" if self.type is bool else "whole numbers"
            problem = f"the label {shown(text)} is unlike the classes, which are {like}."
            if self.guessed:
                self.type = str
            failure = Misguessed if self.guessed else CellError
            raise failure(self.name, (texts == text).arg_true()[0], problem)
        return texts.replace_strict(distinct, classes, return_dtype=_DTYPES[self.type])

    def _spelling(self, text: str) -> str:
        text = self.known.spelling(text)
        if self.reading.label_case == "keep" or text in self.known.texts:
            return text
        first = self.spellings.setdefault(case_key(text), text)
        if first != text and self.reading.label_case is None:
            raise DataError(
                f"The labels {shown(first)} and {shown(text)} in column {self.name!r} differ only "
                "in case or form. Pass --label-case merge if they are one class, or else "
                "--label-case keep."
            )
        return first


def label_texts(column: pl.Series, reading: ReadOptions) -> pl.Series:
    """Any column as tidy strings."""
    if column.dtype.is_nested():
        raise DataError(f"Column {column.name!r} is no class label: a row has a list of values.")
    if column.dtype.is_float():
        column = column.fill_nan(None)
    return tidied({column.name: column.cast(pl.String)}, reading.missing)[column.name]


def _numbers(texts: pl.Series) -> pl.Series:
    plain = texts.cast(pl.Float64, strict=False)
    if not plain.has_nulls():
        return plain
    if not texts.head(50).str.contains(r"\d").all():
        return plain
    wide = texts.str.normalize("NFKC").str.replace("−", "-")
    return wide.str.replace(",", ".").cast(pl.Float64, strict=False)


def _whole(values: pl.Series) -> pl.Series:
    return (values % 1 == 0) & (values.abs() < 2**53)


def _refuse_non_labels(name: str, labels: pl.Series) -> None:
    counts, rows = labels.unique_counts(), len(labels)
    singles = int((counts == 1).sum())
    if labels.dtype.is_float() and not _whole(labels).all():
        suspect = len(counts) > min(20, rows / 3)  # half stars are classes; prices are not
    elif labels.dtype.is_float() and len(counts) > 50:
        values = labels.to_numpy()
        suspect = singles > len(counts) / 10 and values.max() - values.min() > 3 * len(counts)
    else:
        suspect = False
    if suspect or (rows >= 10 and singles > (0.9 if rows < 50 else 0.5) * rows):
        raise DataError(
            f"Column {name!r} is no class label: its {len(counts):,} different values in "
            f"{rows:,} rows look like a measurement or an identifier. Choose another --target or "
            f"group the values; if each really is a class, pass --family '{name}=categorical'."
        )
