"""Right text for the speller to leave alone, and slips put into it for the speller to mend."""

import gzip
import html
import random
import re
from collections import defaultdict
from difflib import SequenceMatcher
from importlib.resources import files
from itertools import pairwise

from symspellpy.editdistance import DistanceAlgorithm, EditDistance

# Pages of Debian 12's packages, under /usr/share/doc. The speller's data comes from none of them.
DEVELOPMENT = {
    "python3.11-doc": "python3.11/html/[hlrt]*/*.html",
    "git-doc": "git-doc/git*.html",
    "postgresql-doc-15": "postgresql-doc-15/html/[a-q]*.html",
}
# Never set a constant while looking at these.
HELD_OUT = {
    "apache2-doc": "apache2-doc/manual/en/**/*.html",
    "cmake-doc": "cmake-data/html/**/*.html",
    "debian-handbook": "debian-handbook/html/en-US/*.html",
    "postfix-doc": "postfix/html/*README.html",
    "r-doc-html": "r-doc-html/manual/*.html",
}
WORD = re.compile(r"[^\W\d_]+(?:'[^\W\d_]+)*")
CONTRACTION = r"\w+'(?:t|re|ve|ll|m|d)|(?i:it|that|he|she|there|what|let)'s"
KEYBOARD = ("qwertyuiop", "asdfghjkl", "zxcvbnm")


def manual(folder, pattern):
    """Each page's paragraphs as Markdown, less those that an earlier page had."""
    seen, pages = set(), []
    for path in sorted(folder.glob(pattern)):
        page = path.read_text("utf-8", "replace")
        if re.search(r'<html[^>]* lang="(?!en)', page):  # Apache's English folder has some
            continue
        found = re.findall(
            r'(?s)<(?:p\b[^>]*|div class="para")>(.*?)(?=</p>|</?div|<p\b|<pre\b)', page
        )
        marked = (re.sub(r"</?(?:code|tt|var|kbd|samp)\b[^>]*>", "`", one) for one in found)
        plain = (re.sub("`+", "`", re.sub("<[^>]*>", "", one)) for one in marked)
        paragraphs = dict.fromkeys(" ".join(html.unescape(one).split()) for one in plain)
        pages.append("\n\n".join(one for one in paragraphs if one not in seen))
        seen.update(paragraphs)
    return [page for page in pages if page]


def books(folder):
    return gzip.decompress((folder / "big.txt.gz").read_bytes()).decode()


def sentences(text):
    """The distinct plain sentences of 6 to 30 words."""
    found = re.split(r'(?<=[a-z]{3}[.!?])"? "?', " ".join(text.split()))
    plain = re.compile(r"[A-Z][A-Za-z']*(?:[,;]? [A-Za-z][A-Za-z']*){5,29}[.!?]")
    return sorted(set(filter(plain.fullmatch, found)))


def test_set(path):
    """Norvig's (wrong, right) pairs."""
    lines = (line.split(":") for line in path.read_text("utf-8").splitlines())
    return [(wrong, right) for right, wrongs in lines for wrong in wrongs.split()]


def symspell_counts():
    listing = (files("symspellpy") / "frequency_dictionary_en_82_765.txt").read_text("utf-8-sig")
    return {word: int(count) for word, count in map(str.split, listing.splitlines())}


def prose_words(text):
    """The words outside backticks, in lower case, which is how symspellpy answers."""
    return WORD.findall(re.sub("`[^`\n]*`", " ", text).lower().replace("’", "'"))


def differences(before, after):
    """Each stretch of words that differs, as (words before, words after)."""
    for old, new in zip(before.split("\n"), after.split("\n"), strict=True):
        if old != new:
            old, new = prose_words(old), prose_words(new)
            for kind, *ends in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
                if kind != "equal":
                    yield old[ends[0] : ends[1]], new[ends[2] : ends[3]]


def real_misspellings(folder, known):
    """People's misspellings of each word: those within two edits that are no `known` word."""
    found, distance = defaultdict(list), EditDistance(DistanceAlgorithm.DAMERAU_OSA).compare
    with gzip.open(folder / "misspellings_train.tsv.gz", "rt", encoding="utf-8") as lines:
        for wrong, right, count in (line.split("\t") for line in [*lines][1:]):
            is_usable = re.fullmatch("[a-z]{3,}", wrong) and wrong not in known
            if is_usable and distance(wrong, right, 2) > 0:
                found[right] += [wrong] * int(count)
    return found


def slips(folder):
    """For each kind of slip, the pattern of its places, and what may be typed in one."""
    known = symspell_counts()
    misspellings, word = real_misspellings(folder, known), r"(?<= )[a-z]{4,}(?![a-z'])"
    return {
        "misspellings": (word, misspellings.__getitem__),
        "slips of the finger": (word, lambda one: [w for w in _mistyped(one) if w not in known]),
        "words run together": (r"(?<=[a-z]) (?=[a-z])", lambda space: [""]),
        "split words": (word, lambda one: [f"{one[:n]} {one[n:]}" for n in range(2, len(one) - 1)]),
        "lost apostrophes": (rf"\b(?:{CONTRACTION})\b", lambda one: [one.replace("'", "")]),
    }


def slipped(right_sentences, pattern, slips_for, n):
    """`n` (typed, meant) sentences, each with one slip at a random place."""
    rng, cases = random.Random(0), []
    for sentence in rng.sample(right_sentences, len(right_sentences)):
        if places := [place for place in re.finditer(pattern, sentence) if slips_for(place[0])]:
            place = rng.choice(places)
            typed = rng.choice(slips_for(place[0]))
            cases.append((sentence[: place.start()] + typed + sentence[place.end() :], sentence))
            if len(cases) == n:
                break
    return cases


def _mistyped(word):
    """A letter lost, doubled, swapped with the next, or replaced by a key beside it."""
    for at, (one, other) in enumerate(pairwise(word)):
        keys = next(row for row in KEYBOARD if one in row)
        beside = keys[keys.index(one) + 1 :][:1] or keys[-2]
        for typed in (other, one + one + other, other + one, beside + other):
            if typed != one + other:
                yield word[:at] + typed + word[at + 2 :]
