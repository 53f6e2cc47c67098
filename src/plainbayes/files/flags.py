"""What a user may say about how files were saved. Whatever is left unsaid is guessed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from plainbayes.errors import SettingError

STANDARD = Path("-")  # standard input or output
Format = Literal[
    "csv", "parquet", "excel", "jsonl", "arff", "fasttext", "libsvm", "lines", "documents",
    "eml", "mbox",
]  # fmt: skip
SUFFIXES: dict[str, Format] = {
    ".csv": "csv",
    ".tsv": "csv",
    ".tab": "csv",
    ".data": "csv",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".feather": "parquet",
    ".arrow": "parquet",
    ".xlsx": "excel",
    ".xlsm": "excel",
    ".xlsb": "excel",
    ".xls": "excel",
    ".ods": "excel",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".libsvm": "libsvm",
    ".svm": "libsvm",
    ".svmlight": "libsvm",
    ".arff": "arff",
}
DecimalMark = Literal["point", "comma"]
DateOrder = Literal["day-first", "month-first"]
LabelCase = Literal["merge", "keep"]
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


@dataclass
class ReadOptions:
    """Each field is a flag of the commands and an argument of `plainbayes.scan`."""

    format: Format | None = None
    encoding: str | None = None
    separator: str | None = None
    quotes: bool | None = None
    header: bool | None = None
    header_row: int | None = None
    short_rows: bool = False
    sheet: str | None = None
    decimal: DecimalMark | None = None
    dates: DateOrder | None = None
    missing: Sequence[str] = ()
    label_case: LabelCase | None = None
    label: str | None = None

    def __post_init__(self) -> None:
        choices = {
            "format": Format,
            "decimal": DecimalMark,
            "dates": DateOrder,
            "label_case": LabelCase,
        }
        for name, kind in choices.items():
            if getattr(self, name) not in (None, *get_args(kind)):
                raise SettingError(f"{name} must be one of {', '.join(get_args(kind))}.")
        if self.separator is not None:
            self.separator = _SEPARATOR_NAMES.get(self.separator, self.separator)
            if not re.fullmatch(r'[^"\r\n]', self.separator):
                raise SettingError(f"The separator must be one character, not {self.separator!r}.")
        if self.header_row is not None and (self.header_row < 1 or self.header is False):
            raise SettingError("The header's row counts from 1, and needs a file with a header.")
        if self.label is not None:
            self.label = str(self.label)
        missing = [self.missing] if isinstance(self.missing, str) else self.missing or ()
        self.missing = tuple(map(str, missing))
