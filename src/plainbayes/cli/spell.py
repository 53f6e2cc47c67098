"""plainbayes spell"""

import codecs
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from plainbayes.cli.options import Force, notice
from plainbayes.errors import DataError, SettingError
from plainbayes.files.flags import STANDARD

if TYPE_CHECKING:
    from plainbayes.spelling import Speller
    from plainbayes.spelling.proofreading import Misspelling


def spell(
    file: Annotated[Path, typer.Argument(help="The text; - is standard input.")] = STANDARD,
    check: Annotated[
        bool, typer.Option("--check", help="List doubtful words instead, and exit with 1 if any.")
    ] = False,
    output: Annotated[
        Path,
        typer.Option("--output", "-o", help="Write here, and list the changes; it may be FILE."),
    ] = STANDARD,
    corpus: Annotated[
        list[Path] | None,
        typer.Option(help="Take the dictionary from this text, in place of English. Repeatable."),
    ] = None,
    words: Annotated[
        list[Path] | None, typer.Option(help="A file of more words to accept. Repeatable.")
    ] = None,
    speller: Annotated[
        Path | None, typer.Option(help="Use a speller saved from Python, in place of English.")
    ] = None,
    encoding: Annotated[
        str | None, typer.Option(help="The encoding of FILE, if it is not detected rightly.")
    ] = None,
    force: Force = False,
) -> None:
    """Correct the spelling of a text, and change nothing else."""
    from plainbayes.files.writing import (
        TEXT,
        kind_of,
        refuse_other_kinds,
        refuse_to_overwrite,
        write,
    )

    corpus, words = corpus or [], words or []
    if corpus and speller:
        raise SettingError("Give --corpus or --speller, not both: each is a whole dictionary.")
    if [file, *corpus, *words].count(STANDARD) > 1:
        raise SettingError("Only one of the files can be standard input.")
    refuse_to_overwrite(output, [*corpus, *words, speller, file if check else None])
    refuse_other_kinds(output, [TEXT, kind_of(file) if file.is_file() else TEXT], force)
    data = _read(file)
    text, encoding = _decode(data, _name(file), encoding)
    chosen = _speller(corpus, words, speller)
    if check:
        result = _report(chosen, text, _name(file)).encode(errors="backslashreplace")
    elif _encode(text, encoding) == data:
        result = _encode(chosen.correct(text), encoding)
    else:
        raise DataError(
            f"Writing {_name(file)} back as {encoding} would change more than its spelling. "
            "Name the exact encoding with --encoding, such as utf-8 or utf-16-be."
        )
    write(output, result)
    if check and result:
        raise typer.Exit(1)
    if output != STANDARD and not check:
        for found in chosen.changes(text):
            notice(f"{_place(_name(file), found)} -> {found.correction}")


def _speller(corpus: list[Path], words: list[Path], saved: Path | None) -> "Speller":
    from plainbayes.spelling import Speller

    extra = [_text(path) for path in words]
    if saved:
        return Speller.load(saved).add_words(extra)
    if corpus:
        return Speller.from_text("\n".join(map(_text, corpus)), extra_words=extra)
    return Speller(extra_words=extra)


def _report(speller: "Speller", text: str, name: str) -> str:
    return "".join(
        _place(name, found)
        + (f" -> {', '.join(found.suggestions)}\n" if found.suggestions else " is unknown\n")
        for found in speller.check(text, n=3)
    )


def _place(name: str, found: "Misspelling") -> str:
    return f"{name}:{found.line}:{found.column}: {found.word}"


def _name(path: Path) -> str:
    return "<stdin>" if path == STANDARD else str(path)


def _read(path: Path) -> bytes:
    return sys.stdin.buffer.read() if path == STANDARD else path.read_bytes()


def _text(path: Path) -> str:
    return _decode(_read(path), _name(path))[0]


def _decode(data: bytes, name: str, given: str | None = None) -> tuple[str, str]:
    from plainbayes.files.streams import encoding_of, refuse_binary, undecodable

    encoding = encoding_of([data], given)
    if encoding == "utf-16":  # which would write in this machine's byte order, not the file's
        encoding += "-be" if data.startswith(codecs.BOM_UTF16_BE) else "-le"
    try:
        text = data.decode(encoding)
    except UnicodeError as error:
        raise undecodable(name, encoding, error) from None
    refuse_binary(text, name)
    return text, encoding


def _encode(text: str, encoding: str) -> bytes:
    try:
        return text.encode(encoding)
    except UnicodeEncodeError as error:
        raise DataError(
            f"A correction needs {text[error.start]!r}, which {encoding} cannot hold. "
            "Save the text as UTF-8 first."
        ) from None
