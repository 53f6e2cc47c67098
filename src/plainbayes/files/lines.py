"""Formats with a row on each line: plain documents, fastText, libsvm, JSON Lines and ARFF.

ARFF follows https://waikato.github.io/weka-wiki/formats_and_processing/arff_stable/.
"""

import codecs
import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from functools import partial
from itertools import accumulate, chain
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from plainbayes import limits
from plainbayes.errors import DataError
from plainbayes.files.cells import (
    MOST_KEPT_PIECES,
    Cells,
    OpenFile,
    Piece,
    Wanted,
    distinct,
    flattened,
    name_key,
    pieces_of,
    usable,
)
from plainbayes.files.streams import Block, Input, encodable
from plainbayes.limits import DEEPEST_NESTING
from plainbayes.values.adapters import DOCUMENTS

FASTTEXT_LABEL = r"(?:^|\s)__label__([^\s,]+)(?: ?,)?"

_NUMBER = r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_LIBSVM_LINE = rf"^([^\s:]+)(?:\s+qid:\S+)?((?:\s+[0-9]{{1,18}}:{_NUMBER})*)$"
_LIBSVM_START = r"(?:\s*+#.*+)*+\s*+[-+.\d][-+.,\deE]*+(?:\s++[-+.\d]++)*+[ \t]*+(?:qid)?:"

_ALL_BUT_BRACKETS = re.compile(r'(?:"(?:[^"\\]++|\\.)*+"?|[^"\[\]{}]++)++')

# As in Weka, commas and blanks only part the tokens. A quotation mark left open is a token too.
_ARFF_TOKEN = re.compile(
    r"""'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+"|%.*|[{}'"]|[^\x00-\x20,{}%]++"""
)
_ARFF_ESCAPE = re.compile(r"\\(?:u[0-9a-fA-F]{4}|[0-3]?[0-7]{1,2}|[abfnrtv]|(.))")
_ARFF_WEIGHT = r"(?m)[^\s{][ \t,]*+\{[ \t]*+[-+.\deE]++[ \t]*+\}[ \t,]*+(?:%.*)?$"
# Java's SimpleDateFormat in Python's terms. A lone letter stands for any run of it.
_DIRECTIVES = {
    "yy": "%y",
    "y": "%Y",
    "MMMM": "%B",
    "MMM": "%b",
    "M": "%m",
    "d": "%d",
    "D": "%j",
    "EEEE": "%A",
    "E": "%a",
    "H": "%H",
    "h": "%I",
    "a": "%p",
    "m": "%M",
    "s": "%S",
    "S": "%f",
    "Z": "%z",
    "X": "%z",
    "z": "%Z",
    "%": "%%",
    "''": "'",
}


def _narrowed(blocks: Iterable[Block], width: int) -> Iterator[Block]:
    """Blocks of few enough lines that each line may become `width` numbers."""
    most = max(limits.PIECE_BYTES // (2 * width), 1)
    for block in blocks:
        lines = block.data.splitlines(keepends=True)
        for at in range(0, len(lines), most):
            yield block._replace(data=b"".join(lines[at : at + most]), line=block.line + at)


# Plain documents, and fastText


def open_lines(file: Input, wanted: Wanted) -> OpenFile:
    """A document on each line. A blank one is a row too, so that results line up with the file."""
    name = wanted.document or DOCUMENTS
    return OpenFile(file, [name], lambda: pieces_of(file.blocks(), _lines, name))


def _lines(block: Block, name: str) -> Cells:
    return Cells.numbered(pl.DataFrame({name: block.lines}), f"{block.file}, line ", block.line)


def open_fasttext(file: Input, wanted: Wanted) -> OpenFile:
    """Lines such as "__label__spam free cash"."""
    name = wanted.document or DOCUMENTS
    label, needs_labels = wanted.label_beside(name), wanted.target or not wanted.names
    return OpenFile(
        file,
        [label, name],
        lambda: pieces_of(file.blocks(), _fasttext_cells, name, label, needs_labels),
        documents=[name],
        label=label,
    )


def _fasttext_cells(block: Block, name: str, label: str, needs_labels: bool) -> Cells:
    cells = _lines(block, name)
    lines = cells.table[name].str
    has_several = lines.count_matches(FASTTEXT_LABEL) > 1
    if needs_labels and has_several.any():
        raise DataError(
            f"{block.file}, line {block.line + has_several.arg_true()[0]}, has several labels, but "
            "a row belongs to one class. Keep one label on each line, or train a model for each "
            "label."
        )
    texts = lines.replace_all(FASTTEXT_LABEL, " ").str.strip_chars()
    cells.table = pl.DataFrame({label: lines.extract(FASTTEXT_LABEL), name: texts})
    return cells.without(lines.strip_chars() == "", "empty")


# libsvm


def is_libsvm(head: str) -> bool:
    """Whether a file's first lines are libsvm's, and not numbers beside a time of day."""
    if not re.match(_LIBSVM_START, head):
        return False
    pairs = _libsvm_lines(head, 1)["pairs"].head(20)
    are_times = pairs.explode().str.contains(r"^\d\d?:[0-5]\d$").all()
    return pairs.count() > len(pairs) / 2 and not (are_times and (pairs.list.len() < 2).all())


def open_libsvm(file: Input, wanted: Wanted) -> OpenFile:
    """Lines such as "+1 3:0.5 7:1". Each index, of the whole file or the model, is a column."""
    indices = {int(name) for name in wanted.names if re.fullmatch("[0-9]{1,18}", name)}
    n_rows = n_values = 0
    for block in file.blocks():
        rows, found, _ = _libsvm_pairs(block)
        indices.update(found.unique())
        n_rows += len(rows)
        n_values += len(found)
        if (
            len(indices) > limits.MOST_COLUMNS
            or n_rows * len(indices) - n_values > limits.MOST_GAPS
        ):
            raise DataError(
                f"{file.name} has over {limits.MOST_COLUMNS:,} columns or {limits.MOST_GAPS:,} "
                "zeros, the limits for a file. In Python, fit on the matrix from scikit-learn's "
                "load_svmlight_file."
            )
    if not n_rows:
        raise DataError(f"{file.name} is empty.")
    ordered = sorted(indices)
    names = [*map(str, ordered)]
    label = wanted.label_beside(*names)
    return OpenFile(
        file,
        [label, *names],
        lambda: pieces_of(_narrowed(file.blocks(), len(names) + 1), _libsvm_cells, label, ordered),
        label=label,
    )


def _libsvm_lines(text: str, first: int) -> pl.DataFrame:
    """The number, label and pairs of each line that holds more than a comment."""
    lines = pl.Series("line", text.split("\n")).str.replace("#.*", "").str.strip_chars()
    line = pl.col("line").str
    pairs = line.replace(r"\sqid:\S+", "").str.extract_all(r"[0-9]+:\S+")
    numbered = lines.to_frame().with_row_index("number", first).filter(lines != "")
    return numbered.select(
        "number",
        label=line.extract(r"^([^\s:]+)"),
        pairs=pl.when(line.contains(_LIBSVM_LINE)).then(pairs),
    )


def _libsvm_pairs(block: Block) -> tuple[pl.DataFrame, pl.Series, pl.Series]:
    """The lines, and the index and the value of each of their pairs."""
    rows = _libsvm_lines(block.text, block.line)
    for number in rows["number"].filter(rows["pairs"].is_null() | rows["label"].str.contains(",")):
        raise DataError(
            f'{block.file}, line {number}, is not one label and then pairs, as in "+1 3:0.5 7:1".'
        )
    index, value = rows["pairs"].explode().drop_nulls().str.split_exact(":", 1).struct.unnest()
    return rows, index.cast(pl.Int64), value.cast(pl.Float64)


def _libsvm_cells(block: Block, label: str, indices: list[int]) -> Cells:
    rows, index, value = _libsvm_pairs(block)
    matrix = np.zeros((len(indices), len(rows)))
    row = np.arange(len(rows)).repeat(rows["pairs"].list.len().to_numpy())
    matrix[np.searchsorted(indices, index), row] = value
    labels = rows["label"].str.strip_prefix("+").alias(label)
    table = pl.DataFrame([labels, *map(pl.Series, map(str, indices), matrix)])
    return Cells.numbered(table, f"{block.file}, line ", rows["number"])


# JSON


def open_json(file: Input) -> OpenFile:
    """JSON Lines, or an array of objects. All of it is parsed, since any row may bring a key."""
    opened = OpenFile(
        file,
        [],
        lambda: pieces_of(file.blocks(), _json_cells),
        declares_types=False,
        omits_empty=True,
    )
    if file.head().lstrip().startswith("["):
        items = enumerate(_loaded(file.text(), file.name, 1), 1)
        cells = Cells.numbered(_table_of(items, file.name, "item"), f"{file.name}, item ", 1)
        opened.pieces = lambda: [Piece.of(cells)]
    opened.keep_pieces(MOST_KEPT_PIECES)
    keys = dict.fromkeys(key for piece in opened.pieces() for key in piece.read().table.columns)
    if not keys:
        raise DataError(f"{file.name} is empty.")
    opened.columns = distinct(keys, file.name)[0]
    return opened


def _json_cells(block: Block) -> Cells:
    lines = {number: line for number, line in enumerate(block.lines, block.line) if line.strip()}
    table = pl.DataFrame()
    if _suits_polars([*lines.values()]):
        with suppress(pl.exceptions.PolarsError):
            table = flattened(pl.read_ndjson(block.data, infer_schema_length=None))
    if table.height != len(lines):  # Python's parser takes NaN and mixed types, and names the line
        rows = ((number, _loaded(line, block.file, number)) for number, line in lines.items())
        table = _table_of(rows, block.file, "line")
    return Cells.numbered(_one_spelling(table), f"{block.file}, line ", [*lines])


def _suits_polars(lines: list[str]) -> bool:
    """polars takes gigabytes for rows that are nested deep, or that share few of many keys."""
    some = lines[:: len(lines) // 1000 + 1]
    keys = re.findall(r'"([^"]*+)" ?:', "".join(some))
    if len(set(keys)) > 500 and len(set(keys)) * len(some) > 20 * len(keys):
        return False
    return all(_depth(line) <= 3 for line in chain(some, filter(_has_many_brackets, lines)))


def _has_many_brackets(text: str) -> bool:
    return text.count("{") + text.count("[") > DEEPEST_NESTING


def _depth(text: str) -> int:
    steps = (1 if bracket in "[{" else -1 for bracket in _ALL_BUT_BRACKETS.sub("", text))
    return max(accumulate(steps), default=0)


def _loaded(text: str, file: str, line: int) -> Any:
    if _has_many_brackets(text) and _depth(text) > DEEPEST_NESTING:
        raise DataError(
            f"{file}, line {line}, is nested deeper than the limit of {DEEPEST_NESTING} levels."
        )
    try:
        return json.loads(text, strict=False)
    except ValueError as error:
        line += getattr(error, "lineno", 1) - 1
        raise DataError(
            f"{file}, line {line}, is not JSON: {getattr(error, 'msg', error)}. "
            "JSON Lines has one whole object on each line."
        ) from None


def _table_of(rows: Iterable[tuple[int, Any]], file: str, unit: str) -> pl.DataFrame:
    """The table of some objects, each with the number of its line or item."""
    flat = []
    for number, row in rows:
        if not isinstance(row, dict):
            raise DataError(f'{file}, {unit} {number}, is not an object such as {{"age": 39}}.')
        flat.append(dict(_leaves(row, "")))
    keys = distinct(dict.fromkeys(chain(*flat)), file)[0]
    if len(flat) * len(keys) - sum(map(len, flat)) > limits.MOST_GAPS:
        raise DataError(
            f"The rows of {file} share so few keys that over {limits.MOST_GAPS:,} cells, the "
            "limit, are empty. If the keys are words, give each row's as a list."
        )
    return pl.DataFrame({key: _json_column([row.get(key) for row in flat]) for key in keys})


def _leaves(row: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in row.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{key}.")
        elif value == value:  # NaN is no value
            yield usable(prefix + key), value


def _json_column(values: list[Any]) -> pl.Series:
    if any(values) and all(isinstance(value, list | None) for value in values):
        tokens = [value and [*map(_json_text, value)] for value in values]
        return pl.Series(tokens, dtype=pl.List(pl.String))
    return pl.Series([*map(_json_text, values)], dtype=pl.String)


def _json_text(value: Any) -> str | None:
    if isinstance(value, str):
        return encodable(value)
    return None if value is None else json.dumps(value, ensure_ascii=False)


def _one_spelling(table: pl.DataFrame) -> pl.DataFrame:
    """Keys such as "Age" and "age" are one column if no row has both."""
    first: dict[str, str] = {}
    for name in table.columns:
        same = first.setdefault(name_key(name), name)
        if same != name and (table[same].is_null() | table[name].is_null()).all():
            table = table.with_columns(table[same].fill_null(table[name])).drop(name)
    return table


# ARFF


class _Attribute(NamedTuple):
    name: str
    dtype: Any
    parse: Callable[[str], Any]
    zero: Any  # what a sparse row leaves out
    expected: str

    def value(self, token: str) -> Any:
        try:
            return None if token == "?" else self.parse(_unquoted(token))
        except (ValueError, KeyError, re.error):
            raise ValueError(f"{self.name!r} holds {token}, not {self.expected}") from None


def open_arff(file: Input) -> OpenFile:
    """Weka's format. If any row ends in a weight, the weights are one more column."""
    attributes, skip = _arff_header(file)
    names = [attribute.name for attribute in attributes]
    columns, repeated = distinct(names, file.name)
    weights = []
    if any(re.search(_ARFF_WEIGHT, block.text) for block in file.blocks(skip=skip)):
        weights = distinct([*columns, "weight"], file.name)[0][-1:]
    columns += weights
    return OpenFile(
        file,
        columns,
        lambda: pieces_of(
            _narrowed(file.blocks(skip=skip), len(columns)), _arff_cells, attributes, columns
        ),
        repeated=repeated,
        extras=weights,
        weight=weights[0] if weights else None,
    )


def _arff_header(file: Input) -> tuple[list[_Attribute], int]:
    """The attributes, and the number of the line that says @data."""
    attributes: list[_Attribute] = []
    for block in file.blocks(1 << 16):
        for number, line in enumerate(block.lines, block.line):
            try:
                keyword, *rest = _tokens(line) or ["@relation"]
                if keyword.lower() == "@data" and attributes:
                    return attributes, number
                if keyword.lower() == "@attribute" and len(rest) > 1:
                    attributes.append(_attribute(_unquoted(rest[0]), rest[1].lower(), rest[2:]))
                elif keyword.lower() != "@relation":
                    raise ValueError("expected @attribute with a name and a type, and then @data")
            except ValueError as error:
                raise _not_arff(block, number, error) from None
    raise DataError(f"{file.name} cannot be read as ARFF: it has no line that says @data.")


def _not_arff(block: Block, line: int, error: ValueError) -> DataError:
    return DataError(f"{block.file}, line {line}, cannot be read as ARFF: {error}.")


def _attribute(name: str, kind: str, rest: list[str]) -> _Attribute:
    if kind in ("numeric", "real", "integer"):
        return _Attribute(name, pl.Float64, float, 0.0, "a number")
    if kind == "string":
        return _Attribute(name, pl.String, str, None, "a string")
    if kind == "date":
        form = _unquoted(rest[0]) if rest and rest[0] != "{" else ""
        parse = partial(_moment, re.sub(r"'[^']*'|([A-Za-z])\1*|%", _directive, form))
        return _Attribute(name, pl.Datetime, parse, datetime(1970, 1, 1), f"a date {form}".strip())
    if kind == "{" and "}" in rest:
        levels = {level: level for level in map(_unquoted, rest[: rest.index("}")])}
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
    """A line's tokens. Quoted ones keep their quotation marks, since '?' and '{' are values."""
    tokens = _ARFF_TOKEN.findall(line)
    if tokens and tokens[-1].startswith("%"):
        tokens.pop()
    if "'" in tokens or '"' in tokens:
        raise ValueError("a quotation mark is never closed")
    return tokens


def _unquoted(token: str) -> str:
    r"""A token without quotation marks and escapes.

    >>> _unquoted(r"'it\'s\t5\%'")
    "it's\t5%"
    """
    return _ARFF_ESCAPE.sub(_unescaped, token[1:-1]) if token[0] in "'\"" else token


def _unescaped(escape: re.Match[str]) -> str:
    return escape[1] or encodable(codecs.decode(escape[0], "unicode_escape"))


def _arff_cells(block: Block, attributes: list[_Attribute], columns: list[str]) -> Cells:
    rows, zeros = {}, [attribute.zero for attribute in attributes]
    for number, line in enumerate(block.lines, block.line):
        try:
            if tokens := _tokens(line):
                rows[number] = _arff_row(tokens, attributes, zeros)[: len(columns)]
        except ValueError as error:
            raise _not_arff(block, number, error) from None
    dtypes = [*(attribute.dtype for attribute in attributes), pl.Float64]
    table = pl.DataFrame([*rows.values()], dict(zip(columns, dtypes, strict=False)), orient="row")
    return Cells.numbered(table, f"{block.file}, line ", [*rows])


def _arff_row(tokens: list[str], attributes: list[_Attribute], zeros: list[Any]) -> list[Any]:
    """A row's values, and then its weight."""
    weight, width = 1.0, len(zeros)
    if len(tokens) > 3 and tokens[-3::2] == ["{", "}"]:
        tokens, weight = tokens[:-3], float(tokens[-2])
    if tokens[0] != "{":
        if len(tokens) != width:
            raise ValueError(
                f"it has {len(tokens)} value(s) for {width} attributes. A missing value is "
                "written ?, and one that holds a space needs quotation marks"
            )
        return [*map(_Attribute.value, attributes, tokens), weight]
    row = [*zeros, weight]
    if len(tokens) % 2 or tokens[-1] != "}":
        raise ValueError("a sparse row holds pairs of an index and a value, within { }")
    for index, token in zip(tokens[1:-1:2], tokens[2::2], strict=True):
        if not index.isdecimal() or int(index) >= width:
            raise ValueError(f"{index} is not an index from 0 to {width - 1}")
        row[int(index)] = attributes[int(index)].value(token)
    return row
