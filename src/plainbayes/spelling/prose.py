"""Which words of a text are prose. Addresses, code and markup are not, and are never touched."""

import re
from collections.abc import Iterable, Iterator

import regex

from plainbayes.spelling.words import PAUSE, SPACE, UNSPACED, WORD

LONGEST_RUN = 500  # characters with no space; more than this is data

# Every repeat is bounded, possessive or tied to a line's start, which keeps the scan linear.
# `re` does these two scans of the whole text several times faster than `regex`.
_CODE = re.compile(
    r"""(?x)
    [\r\n`<] (?:
        (?<=[\r\n]) [ \t>]*+ (?: (?:[-*+]|\d++\.)[ ]++ )? (?P<fence> `{3,}+ | ~{3,}+ )
            [^`\r\n]*+ [\r\n] (?s: .*? (?<![`~]) (?P=fence) | .* )
      | (?<=\A\n) --- \r?\n \w++: (?s: .*? ) \n---                # front matter
      | (?<=[\r\n]) [ \t]*+ (?:
            \$\$ [^$]{1,2000}+ \$\$                               # a formula
          | (?: \$[ ] | >>>[ ] | \#include\b | \#define\b | from[ ][\w.]++[ ]import[ ]
              | import[ ][\w.]++ (?:[ ]as[ ]\w++)? [ \t]*+ (?![^\r\n])
              | (?:def|fn|func|function)[ ]\w++\(
              | (?:\w++[ ])? [\w.\[\]]++ [ ][-+*/:]?=[ ]          # an assignment
              | (?=[^\r\n]*+ (?<=\{))                             # a block's opening
              | (?=[^\r\n]*+ (?<=\);)) [^(\r\n]*+ (?<=\w)         # a call
            ) [^\r\n]*+
        )
      | (?<=`) ` [^`\r\n]*+ (?: `[^`\r\n]++ ){0,8} ``
      | (?<=`) [^`\r\n]++ (?: \r?\n [^`\r\n]++ )? `
      | (?<=<) (?P<tag> code|pre|script|style ) [ >] (?s: .*? ) (?: </(?P=tag)> | \Z )
      | (?<=<) (?: / | (?<!\w<) ) [A-Za-z] [^<>]{0,1000}+ >      # a tag, unlike vec<int>
    )
    """
)
# Markdown's indented code. In other text, such a block that holds a sentence is a paragraph.
_INDENTED = re.compile(
    r"""(?x)
    \n (?: (?<=\A\n) | (?<=:\n) | (?<=:\r\n) | (?: [ \t]*+ | \#.*+ ) \r?\n )
    (?: (?: [ ]{4} | \t ) [ \t]*+ (?![-*+][ ] | \d+\.[ ]) \S.*+ )
    (?: \n (?: [ ]{4} | \t ) [ \t]*+ \S.*+ )*+
    """
)
_SENTENCES = regex.compile(
    r"(?s)\s*+(?:\#.*+\s*+)?[\"'\p{Pi}]?\p{Lu}[\p{Ll}'’ ].*?\p{Ll}[.!?](?!\w)"
)
_MARKDOWN = ("\n# ", "\n## ", "```", "](")
_LABEL = re.compile(r"\[([^\[\]]{1,200})\]")
_DEFINITION = re.compile(rf"\n[ >]*{_LABEL.pattern}:\s*+\S++(?: +[\"'(].*)?[ \r]*+(?![^\n])")
_USE = re.compile(rf"\]{_LABEL.pattern}")
_CHUNK = re.compile(r"[^\s\0]+")
_ADDRESS = regex.compile(r"://|@|www\.")
# One ideograph inside a word is more likely a wrongly decoded apostrophe than Chinese.
_BREAK = regex.compile(
    rf"({UNSPACED}{{2,}}|(?<=[\p{{L}},])--(?=\p{{L}})|\.\.\.|[—–…，。、；：！？])"
)
_PHRASE = regex.compile(
    rf"""(?:(\*{{1,3}})(?=.*\*))?[(\["'\p{{Pi}}„‚¿¡（「]*+"""
    rf"""(?P<word>{WORD.pattern})(?:-(?P<word>{WORD.pattern}))*+"""
    rf"""[)\]"'\p{{Pi}}\p{{Pf}}.,;:!?*）」।؟،]*+"""
)
_SENTENCE_END = regex.compile(
    r"""(?rx)
    (?: \A
      | (?: \A\ufeff? | [\r\n] ) [ \t]* (?: \#{1,6} | [-*+•>] ) [ ]   # a heading or a bullet
      | (?: \n | \r(?!\n) ) [ \t]* [\r\n]                             # an empty line
      | (?: [!?。！？]
          | (?<! \b (?: \p{Lu} | [DMSJ]r | Mr?s | St | Mt | Prof | Capt | Gen | Col | Rev | Sen
                      | Mme | Mlle | e\.g | i\.e | vs? | cf ) ) \.
        ) ["'”’»)\]*]*
    ) [\s\ufeff"'“‘«„(\[*¿¡]* \Z
    """
)
_BROKEN_ACROSS_LINES = regex.compile(r"(?r)\p{L}-[ \t]*[\r\n]\s*\Z")
_WORD_BEFORE = rf"(?<![^\s\"'(\p{{Pi}}\p{{Pd}}])(\p{{L}}[\p{{L}}\p{{M}}'’]*){SPACE}"
_WORD_AFTER = rf"{SPACE}({WORD.pattern})(?!\w)"
_BEFORE = regex.compile(rf"(?r)(?:(?:{_WORD_BEFORE})?{_WORD_BEFORE})?\Z")
_AFTER = regex.compile(rf"(?:{_WORD_AFTER}(?:{_WORD_AFTER})?)?( ?[.,;!?](?!\w))?")
_LOOK_BACK = 80
_APOSTROPHES = ("'", "‘", "’")
_HIDE = "\0"
_HIDDEN = re.compile(f"{_HIDE}{_HIDE}*")
_JOINED = re.compile(r"[._/=@(A-Z\d](?:(?<=\w[._/=@])\w|(?<=\w\()|(?<=[a-z][A-Z\d]))")
_LETTERS = re.compile(r"[^\W\d_][^\W\d_A-Z]*")


def without_code(text: str) -> str:
    """`text` with a mark over each character of its code, markup and link labels."""
    # With a line end before the first line too, every match opens with one of a few characters.
    text = "\n" + text.replace("\ufeff", " ")
    found = [*_CODE.finditer(text)]
    blocks = [*_INDENTED.finditer(text)]
    is_markdown = blocks and any(sign in text for sign in _MARKDOWN)
    found += (block for block in blocks if is_markdown or not _SENTENCES.match(block[0]))
    if "]:" in text or "][" in text:
        labels = {_label(label) for label in _DEFINITION.findall(text) + _USE.findall(text)}
        found += (use for use in _LABEL.finditer(text) if _label(use[1]) in labels)
    pieces: list[str] = []
    done = 0
    for start, stop in sorted(match.span() for match in found):
        if stop > done:
            pieces += text[done:start], _HIDE * (stop - max(start, done))
            done = stop
    return "".join([*pieces, text[done:]])[1:]


def words_of(prose: str) -> Iterator[tuple[str, int]]:
    """Each word that only punctuation surrounds, with its offset."""
    for chunk in _CHUNK.finditer(prose):
        for word, offset in _words_between_spaces(chunk[0]):
            yield word, chunk.start() + offset


def words_in_code(text: str, prose: str, chunks: Iterable[str]) -> set[str]:
    """The runs of letters in the text's code, and in those chunks that are identifiers, lowered."""
    hidden = (text[code.start() : code.end()] for code in _HIDDEN.finditer(prose))
    joined = filter(_JOINED.search, chunks)
    return {word.lower() for word in _LETTERS.findall(" ".join([*hidden, *joined]))}


def neighbours(prose: str, start: int, stop: int) -> list[str]:
    """Two words on each side of a stretch, or a `PAUSE` after it. Anything else is empty.

    >>> neighbours("a b c, d", 2, 3), neighbours("a b c, d", 7, 8)
    (['', 'a', 'c', '.'], ['', '', '', ''])
    """
    before = _BEFORE.match(prose[max(0, start - _LOOK_BACK) : start])
    after = _AFTER.match(prose, stop, stop + _LOOK_BACK)
    assert before and after  # every part of them is optional
    following = [*filter(None, after.group(1, 2)), PAUSE if after[3] else "", ""]
    return [*before.groups(""), *following[:2]]


def words_near(prose: str, start: int, stop: int) -> list[str]:
    """The runs of letters in a line or so on either side of a stretch, lowered."""
    near = f"{prose[max(0, start - _LOOK_BACK) : start]} {prose[stop : stop + _LOOK_BACK]}"
    return _LETTERS.findall(near.lower())


def is_name(text: str, start: int) -> bool:
    """Whether a capital stands here that no sentence's start accounts for."""
    return text[start].isupper() and not _SENTENCE_END.match(
        text[max(0, start - _LOOK_BACK) : start]
    )


def is_part_of_a_word(text: str, start: int, stop: int) -> bool:
    """Whether an apostrophe on one side may stand for more letters, or a hyphen did above."""
    is_elided = text.endswith(_APOSTROPHES, 0, start) != text.startswith(_APOSTROPHES, stop)
    return is_elided or is_broken_off(text, start)


def is_broken_off(text: str, start: int) -> bool:
    """Whether the letters here end a word that was hyphenated at the end of the line above."""
    return _BROKEN_ACROSS_LINES.match(text[max(0, start - _LOOK_BACK) : start]) is not None


def _label(written: str) -> str:
    return " ".join(written.casefold().split())


def _words_between_spaces(chunk: str) -> Iterator[tuple[str, int]]:
    """The words between two spaces, with their offsets, if only punctuation surrounds them."""
    if chunk.isascii() and chunk.isalpha():
        yield chunk, 0
    elif len(chunk) <= LONGEST_RUN and not _ADDRESS.search(chunk):
        offset = 0
        for number, part in enumerate(_BREAK.split(chunk)):
            if number % 2 == 0 and (phrase := _PHRASE.fullmatch(part)):
                for word, start in zip(phrase.captures("word"), phrase.starts("word"), strict=True):
                    yield word, offset + start
            offset += len(part)
