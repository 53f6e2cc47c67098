"""The words that a page of HTML shows, and the addresses that it links to.

`html.parser` would take longer than all the rest of training, and far longer on unclosed tags.
"""

import html
import re

_REST_OF_TAG = r"""[^>=]*+(?:=\s*+(?:"[^"]*+"|'[^']*+')?[^>=]*+)*>?"""
_UNSHOWN = re.compile(r"<(?:!--.*?(?:-->|\Z)|(?i:(script|style)\b.*?(?:</\1\s*>|\Z)))", re.S)
_TAG = re.compile(rf"<(?=[a-zA-Z/!?])/?(\w*+){_REST_OF_TAG}", re.ASCII)
_ADDRESS = re.compile(r"""=\s*+["']?((?:https?://|mailto:)[^\s"'<>]++)""", re.I)
_ENDLESS_NUMBER = re.compile(r"&#0*(\d{1,8})\d*")  # `int` refuses thousands of digits
# Any other tag may stand inside a word, as in V<b>ia</b>gra.
_BLOCKS = (
    "address article aside blockquote body br button caption center dd div dl dt figcaption footer "
    "form h1 h2 h3 h4 h5 h6 header hr img input li main nav ol option p pre section select table "
    "td textarea th title tr ul"
)
_PARTING = dict.fromkeys(_BLOCKS.split(), "\n")


def shown_text(page: str) -> str:
    """
    >>> shown_text('<p>Fr<!-- x -->ee <a href="http://a.example">caf&eacute;</a>').split()
    ['Free', 'café', 'http://a.example']
    """
    page = _UNSHOWN.sub("", page)
    cut = _TAG.split(page)
    cut[1::2] = [_PARTING.get(name.lower(), "") for name in cut[1::2]]
    text = "\n".join(["".join(cut), *dict.fromkeys(_ADDRESS.findall(page))])
    return html.unescape(_ENDLESS_NUMBER.sub(r"&#\1", text))
