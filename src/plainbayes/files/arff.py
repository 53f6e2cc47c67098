"""Weka's ARFF, after https://waikato.github.io/weka-wiki/formats_and_processing/arff_stable/."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple

import polars as pl

from plainbayes.errors import DataError
from plainbayes.files.cells import Cells, OpenFile, pieces_of
from plainbayes.files.names import distinct
from plainbayes.files.streams import Input, after

# As in Weka, commas and blanks only part the tokens. A mark that is never closed is a token too.
_TOKEN = re.compile(r"""'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+"|%.*|[{}'"]|[^\x00-\x20,{}%]++""")
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|[0-3]?[0-7]{1,2}|.)")
_ESCAPED = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))
_BRACED_END = re.compile(r"(?m)[^\s{][ \t,]*+\{[ \t]*+[-+.\deE]++[ \t]*+\}[ \t,]*+(?:%.*)?$")
_DATE_FIELD = re.compile(r"'[^']*'|([A-Za-z])\1*|%")
_DIRECTIVES = {  # Java's SimpleDateFormat in Python's terms; a lone letter stands for any run of it
    **{"yy": "%y", "y": "%Y", "MMMM": "%B", "MMM": "%b", "M": "%m", "d": "%d", "D": "%j"},
    **{"EEEE": "%A", "E": "%a", "H": "%H", "h": "%I", "a": "%p", "m": "%M", "s": "%S", "S": "%f"},
    **{"Z": "%z", "X": "%z", "z": "%Z", "%": "%%", "''": "'"},
}


class _Attribute(NamedTuple):
    name: str
    dtype: Any
    parse: Callable[[str], Any]
    zero: Any  # what a sparse row leaves out
    expected: str


def open_arff(file: Input) -> OpenFile:
    """If any row ends in a weight, the weights are one more column."""
    attributes, last_line = _header(file)
    columns, repeated = distinct([attribute.name for attribute in attributes], file.name)
    weight = None
    if any(_BRACED_END.search(block.text) for block in after(file.blocks(), last_line)):
        weight = distinct([*columns, "weight"], file.name)[0][-1]
        columns.append(weight)
    read = _RowParser(file.name, attributes, columns).cells
    return OpenFile(
        file.name, columns, lambda: pieces_of(after(file.lines(len(columns)), last_line), read),
        declares_types=True, repeated=repeated, weight=weight, extras=(weight,) if weight else (),
    )  # fmt: skip


def _header(file: Input) -> tuple[list[_Attribute], int]:
    """The attributes, and the number of the line that says @data."""
    attributes: list[_Attribute] = []
    for block in file.blocks(1 << 16):
        for number, line in enumerate(block.text.split("\n"), block.line):
            try:
                keyword, *rest = _tokens(line) or ["@relation"]
                if keyword.lower() == "@data" and attributes:
                    return attributes, number
                if keyword.lower() == "@attribute" and len(rest) > 1:
                    attributes.append(_attribute(_text(rest[0]), rest[1].lower(), rest[2:]))
                elif keyword.lower() != "@relation":
                    raise ValueError("expected @attribute with a name and a type, and then @data")
            except ValueError as error:
                raise _refusal(file.name, number, error) from None
    raise DataError(f"{file.name} cannot be read as ARFF: it has no line that says @data.")


def _attribute(name: str, kind: str, rest: list[str]) -> _Attribute:
    if kind in ("numeric", "real", "integer"):
        return _Attribute(name, pl.Float64, float, 0.0, "a number")
    if kind == "string":
        return _Attribute(name, pl.String, str, None, "a string")
    if kind == "date":
        form = _text(rest[0]) if rest and rest[0] != "{" else ""
        parse = partial(_moment, _DATE_FIELD.sub(_directive, form))
        return _Attribute(name, pl.Datetime, parse, datetime(1970, 1, 1), f"a date {form}".strip())
    if kind == "{" and "}" in rest:
        levels = {level: level for level in map(_text, rest[: rest.index("}")])}
        zero = next(iter(levels), None)
        return _Attribute(name, pl.Categorical, levels.__getitem__, zero, "one of its categories")
    if kind == "relational":
        raise ValueError(f"{name!r} is relational, and a cell cannot hold a table of its own")
    raise ValueError(f"the type of {name!r} is not numeric, string, date or a list in {{ }}")


def _directive(field: re.Match[str]) -> str:
    text = field[0]
    if found := _DIRECTIVES.get(text) or _DIRECTIVES.get(text[0]):
        return found
    if field[1]:
        raise ValueError(f"{text!r} in a date's format is not supported")
    return text[1:-1].replace("%", "%%")


def _moment(form: str, text: str) -> datetime:
    moment = datetime.strptime(text, form) if form else datetime.fromisoformat(text)
    return moment.replace(tzinfo=None)


def _tokens(line: str) -> list[str]:
    """Quoted ones keep their marks, since '?' and '{' are values."""
    tokens = _TOKEN.findall(line)
    if tokens and tokens[-1].startswith("%"):
        tokens.pop()
    if "'" in tokens or '"' in tokens:
        raise ValueError("a quotation mark is never closed")
    return tokens


def _text(token: str) -> str:
    r"""Without quotation marks and escapes.

    >>> _text(r"'it\'s\t5\%'")
    "it's\t5%"
    """
    return _ESCAPE.sub(_unescaped, token[1:-1]) if token[0] in "'\"" else token


def _unescaped(escape: re.Match[str]) -> str:
    code = escape[1]
    if len(code) == 5:
        return chr(int(code[1:], 16)).encode(errors="replace").decode()
    return chr(int(code, 8)) if code[0] in "01234567" else _ESCAPED.get(code, code)


def _refusal(file: str, line: int, error: ValueError) -> DataError:
    return DataError(f"{file}, line {line}, cannot be read as ARFF: {error}.")


@dataclass(frozen=True)
class _RowParser:
    file: str
    attributes: list[_Attribute]
    columns: list[str]

    def cells(self, text: str, first: int) -> Cells:
        rows, numbers = [], []
        zeros = [attribute.zero for attribute in self.attributes]
        for number, line in enumerate(text.split("\n"), first):
            try:
                if tokens := _tokens(line):
                    rows.append(self._row(tokens, zeros)[: len(self.columns)])
                    numbers.append(number)
            except ValueError as error:
                raise _refusal(self.file, number, error) from None
        dtypes = [*(attribute.dtype for attribute in self.attributes), pl.Float64]
        table = pl.DataFrame(rows, dict(zip(self.columns, dtypes, strict=False)), orient="row")
        return Cells.numbered(table, f"{self.file}, line ", numbers)

    def _row(self, tokens: list[str], zeros: list[Any]) -> list[Any]:
        """The values, and then the weight."""
        weight, width = 1.0, len(zeros)
        if len(tokens) > 3 and tokens[-3::2] == ["{", "}"]:
            tokens, weight = tokens[:-3], float(tokens[-2])
        if tokens[0] != "{":
            if len(tokens) != width:
                raise ValueError(
                    f"it has {len(tokens)} value(s) for {width} attributes. A missing value is "
                    "written ?, and one that holds a space needs quotation marks"
                )
            return [*map(_value, self.attributes, tokens), weight]
        row = [*zeros, weight]
        if len(tokens) % 2 or tokens[-1] != "}":
            raise ValueError("a sparse row holds pairs of an index and a value, within { }")
        for index, token in zip(tokens[1:-1:2], tokens[2::2], strict=True):
            if not index.isdecimal() or int(index) >= width:
                raise ValueError(f"{index} is not an index from 0 to {width - 1}")
            row[int(index)] = _value(self.attributes[int(index)], token)
        return row


def _value(attribute: _Attribute, token: str) -> Any:
    try:
        return None if token == "?" else attribute.parse(_text(token))
    except (ValueError, KeyError, re.error):
        raise ValueError(f"{attribute.name!r} holds {token}, not {attribute.expected}") from None
