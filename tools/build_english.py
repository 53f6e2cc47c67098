"""Rebuild the English speller's data from Debian 12's packages and one of npm's.

    apt-get install scowl pocketsphinx-en-us codespell nodejs-doc python-django-doc \\
        python-scipy-doc python-sklearn-doc python-sqlalchemy-doc rust-doc sqlite3-doc
    npm install @cspell/dict-software-terms@5.4.11
    python tools/build_english.py node_modules/@cspell/dict-software-terms

SCOWL says which words are right, and CSpell adds software terms. CMU Sphinx's language model, which
is mostly of speech, and seven software manuals say how common words and runs of words are.
codespell's list only serves to keep misspellings out: nothing is taken from it. The NOTICE beside
the data credits each source.
"""

import argparse
import gzip
import html
import io
import math
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path
from unicodedata import normalize

import numpy as np

from plainbayes.base.storage import pack_archive
from plainbayes.spelling import ENGLISH, KIND, VERSION
from plainbayes.spelling.edits import EditTally
from plainbayes.spelling.language import (
    PAUSE,
    STEP,
    Language,
    WordPairs,
    WordTriples,
    count_pairs,
    fold,
    is_plain,
    phrases_in,
    triple_key,
)
from plainbayes.spelling.reading import Reader

Counts = tuple[Counter, Counter]  # of words, and of pairs

TERMS = ("software-tools", "networkingTerms", "computing-acronyms")
MANUALS = [
    "nodejs/api/*.html",
    "python-django-doc/html/**/*.html",
    "python-scipy-doc/html/**/*.html",
    "python-sklearn-doc/html/**/*.html",
    "python-sqlalchemy-doc/html/**/*.html",
    *(f"rust-doc/html/{part}/**/*.html" for part in ("book", "nomicon", "reference", "std")),
    "sqlite3/**/*.html",
]
MANUALS_SHARE = 0.1
TECHNICAL_RATIO = 8  # a technical word is this much commoner in the manuals than in speech
FEWEST_USES = 2  # of jargon in the manuals, where a string seen once is too often a slip
TOTAL = 1e9  # counts are of this many words

# SCOWL ranks words by the size of dictionary that would hold them, and recommends 60 for spell
# checking. Beyond it, and in the lower ranks of variants, rare words begin to hide common slips.
# These counts are added to a word's own, which is 0 for two words in five.
SIZE_COUNTS = {10: 5000, 20: 800, 35: 50, 40: 30, 50: 10, 55: 5, 60: 3}
# Acronyms and the next two sizes are never suggested, but count as sighted so often. From these
# lengths on: a shorter string is too often a slip that happens to be listed.
RARE_COUNTS, RARE_LENGTHS = {60: 10_000, 70: 10_000, 80: 4000}, {60: 3, 70: 4, 80: 6}
TRUSTED_COUNT, TRUSTED_LENGTH = 10_000, 5  # those that reach both are kept as jargon is
GOOD_FIT = 3.0  # the log of what neighbours might do for a wrong correction
SPELLINGS = {"english", "american", "british", "british_z", "canadian", "australian"}
SPELLINGS |= {"variant_1", "british_variant_1"}
RARE_SPELLINGS = SPELLINGS | {"variant_2", "british_variant_2", "special"}
NAME_DISCOUNT = 0.03  # what is typed in lower case is seldom meant for a name
RAREST_ENDING = 2000  # any noun may take 's, but only words like "who's" are worth suggesting
RAREST_PAIR = 20
# The most useful triples are kept. The others lose nothing for being unseen, so these gain less.
TRIPLES, TRIPLE_POWER = 800_000, 0.8
# The sources are American, so each British spelling borrows this share of its twin's uses.
BRITISH_SHARE = 0.3
TO_AMERICAN = {"our": "or", "is": "iz", "ys": "yz", "re": "er", "red": "ered", "ll": "l", "l": "ll"}
TO_AMERICAN |= {"ae": "e", "oe": "e", "ce": "se", "mme": "m", "gue": "g", "ey": "ay"}


def scowl(folder: Path, spellings: set[str]) -> dict[str, int]:
    """The least size of each entry, from files named spelling-kind.size."""
    sizes: dict[str, int] = {}
    for path in sorted(folder.iterdir(), key=lambda path: -int(path.suffix[1:])):
        if path.stem.partition("-")[0] in spellings:
            entries = path.read_text("utf-8").split()
            sizes |= dict.fromkeys(entries, int(path.suffix[1:]))
    return sizes


def speech(path: Path) -> tuple[Counts, dict[tuple[str, str, str], float]]:
    """From Sphinx's trie: shares of words, of pairs beyond backing off, and lifts of triples.

    The file holds logs to base 1.0001: three tables of quantised values, a record for each word,
    packed bits for each pair, grouped by its last word, and for each triple, grouped by its last
    pair. The spellings come last.
    """
    data = path.read_bytes()
    n_words, n_pairs, n_triples = np.frombuffer(data, "<u4", 3, 20).tolist()
    tables = 1.0001 ** np.frombuffer(data, "<f4", 3 << 16, 36).astype(float).reshape(3, -1)
    start = 36 + 3 * 4 * (1 << 16)
    records = np.frombuffer(data, "<f4, <f4, <u4", n_words + 1, start)
    shares, backoffs = (1.0001 ** records[field][:-1].astype(float) for field in ("f0", "f1"))
    words = np.array([w.decode("latin-1") for w in data.split(b"\0")[-n_words - 1 : -1]], object)
    words[words == "</s>"] = PAUSE

    def fields(start: int, count: int, *widths: int):
        from_each_byte = np.ndarray(len(data) - start - 8, "<i8", data, start, 1)
        for offset, width in zip(np.cumsum([0, *widths[:-1]]), widths, strict=True):
            bits = np.arange(count) * sum(widths) + offset
            yield from_each_byte[bits >> 3] >> (bits & 7) & (1 << width) - 1

    seconds = np.repeat(np.arange(n_words), np.diff(records["f2"]))
    start, widths = start + records.nbytes, (n_words.bit_length(), 16, 16, n_triples.bit_length())
    firsts, backing_off, chances, spans = fields(start, len(seconds) + 1, *widths)
    firsts, chances = firsts[:-1], tables[0, chances[:-1]]
    beyond = shares[firsts] * (chances - backoffs[firsts] * shares[seconds])
    pairs = dict(zip(zip(words[firsts], words[seconds], strict=True), beyond.tolist(), strict=True))

    ends = np.repeat(np.arange(len(seconds)), np.diff(spans))
    start += ((n_pairs + 1) * sum(widths) + 7) // 8 + 8
    leaders, given_two = fields(start, len(ends), widths[0], 16)
    openings = np.searchsorted(seconds * n_words + firsts, firsts[ends] * n_words + leaders)
    given_two = tables[2, given_two]
    lifts = np.log(given_two / (tables[1, backing_off[openings]] * chances[ends]))
    worth = shares[leaders] * chances[openings] * given_two * lifts * (words[leaders] != "<s>")
    best = np.argsort(-worth, kind="stable")[:TRIPLES]
    runs = zip(*(words[part[best]] for part in (leaders, firsts[ends], seconds[ends])), strict=True)
    counts = Counter(dict(zip(words, shares.tolist(), strict=True))), Counter(pairs)
    return counts, dict(zip(runs, (TRIPLE_POWER * lifts[best]).tolist(), strict=True))


def writing(folder: Path) -> Counts:
    """Counts of words and pairs in the manuals' distinct paragraphs, less their code."""
    paragraphs = set()
    for pattern in MANUALS:
        for path in sorted(folder.glob(pattern)) or exit(f"Nothing matches {folder / pattern}."):
            page = path.read_text("utf-8", "replace")
            for paragraph in re.findall(r"(?s)<p\b[^>]*>(.*?)(?=</p>|<p\b|<pre\b)", page):
                prose = re.sub(r"(?s)<(code|tt|var|kbd|samp)\b.*?</\1>", ",", paragraph)
                paragraphs.add(html.unescape(re.sub("<[^>]*>", "", prose)))
    is_code = re.compile(r"[\d_/\\=@{}<>`]|\w[.:(]\w|[a-z][A-Z]").search
    chunks = (chunk for paragraph in sorted(paragraphs) for chunk in [*paragraph.split(), "."])
    text = " ".join("," if is_code(chunk) else chunk for chunk in chunks)
    phrases = [fold(phrase).split() for phrase in phrases_in(text)]
    return Counter(word for phrase in phrases for word in phrase), Counter(count_pairs(phrases))


def mixed(spoken: Counts, written: Counts) -> list[Counter]:
    """The counts of words and of pairs in `TOTAL` words of both kinds."""
    both = [Counter(), Counter()]
    for source, share in ((spoken, 1 - MANUALS_SHARE), (written, MANUALS_SHARE)):
        scale = share * TOTAL / source[0].total()
        for total, counts in zip(both, source, strict=True):
            total.update({key: count * scale for key, count in counts.items()})
    return both


def twins(lists: Path) -> dict[str, str]:
    """The British spelling of American words."""
    american = scowl(lists, {"american"})
    return {
        twin: word
        for word, size in scowl(lists, {"british"}).items()
        for british, other in TO_AMERICAN.items()
        if size in SIZE_COUNTS and (twin := other.join(word.rsplit(british, 1))) in american
        if twin != word
    }


def with_british(uses: Counter, pairs: Counter, british: dict[str, str]) -> None:
    uses.update({word: BRITISH_SHARE * uses[twin] for twin, word in british.items()})
    for pair, count in [*pairs.items()]:
        if (respelled := tuple(british.get(word, word) for word in pair)) != pair:
            pairs[respelled] += BRITISH_SHARE * count


def dictionary(lists: Path, uses: Counter) -> tuple[dict[str, float], set[str]]:
    """The words that may be suggested with their counts, and those that take a capital."""
    sizes = {
        entry: size
        for entry, size in scowl(lists, SPELLINGS).items()
        if size in SIZE_COUNTS and is_plain(entry)
        if not entry.endswith("'s") or uses[entry] >= RAREST_ENDING
    }
    least = {fold(entry): sizes[entry] for entry in sorted(sizes, key=sizes.get, reverse=True)}
    known = {word: uses[word] + SIZE_COUNTS[size] for word, size in least.items()}
    return known, {word for word in known if sizes.get(word, math.inf) > least[word]} | {"i"}


def english(lists: Path, terms: set[str], slips: set[str], spoken: Counts, written: Counts):
    uses, pairs = mixed(spoken, written)
    with_british(uses, pairs, twins(lists))
    known, proper = dictionary(lists, uses)
    slips = slips | {word.replace("'", "") for word in known if not word.endswith("'s")}

    def others(words):
        return {w for w in words if is_plain(w) and w.isalpha() and w not in known} - slips

    jargon = others(terms | {word for word, n in written[0].items() if n >= FEWEST_USES})
    jargon |= others(normalize("NFD", word).encode("ascii", "ignore").decode() for word in known)
    sightings = +Counter({word: uses[word] for word in others(spoken[0]) | jargon})

    common_pairs = {pair: count for pair, count in pairs.items() if abs(count) >= RAREST_PAIR}
    names = {word for word in proper if not word.startswith("i'") and word != "i"}
    language = Language(
        {w: math.ceil(n * (NAME_DISCOUNT if w in names else 1)) for w, n in known.items()},
        {word: math.ceil(count) for word, count in sightings.items()},
        frozenset(jargon),
        frozenset(proper),
        technical(spoken[0], written[0]),
        WordPairs.from_counts({**known, **sightings, PAUSE: uses[PAUSE]}, common_pairs),
    )
    rare = rare_words(lists)
    trusted = {w for w in others(rare) if rare[w] >= TRUSTED_COUNT and len(w) >= TRUSTED_LENGTH}
    needed = at_risk(sorted(others(rare) - jargon - trusted), language)
    sightings = Counter(language.sightings) + Counter({w: rare[w] for w in needed})
    return replace(language, sightings=sightings, jargon=language.jargon | trusted)


def rare_words(lists: Path) -> dict[str, int]:
    """SCOWL's entries in lower case, as people type names and acronyms, with counts."""
    counts: dict[str, int] = {}
    for entry, size in scowl(lists, RARE_SPELLINGS).items():
        rank, word = max(size, min(RARE_COUNTS)), fold(entry)
        if len(word) >= RARE_LENGTHS.get(rank, math.inf):
            counts[word] = max(RARE_COUNTS[rank], counts.get(word, 0))
    return counts


def technical(spoken_shares: Counter, written: Counter) -> frozenset[str]:
    size = written.total()
    return frozenset(
        word
        for word, count in written.items()
        if count >= 10 and count / size > TECHNICAL_RATIO * spoken_shares[word] and word[2:]
    )


def at_risk(words: list[str], language: Language) -> set[str]:
    """Those that the speller might change. The others need no room in the file."""
    reader = Reader(language, EditTally())
    return {*reader.corrections(words)} | {
        word
        for word in words
        for other in reader.readings(word)
        if other.log_prior + other.log_likelihood + GOOD_FIT > reader.log_prior(word)
    }


def stored_triples(lifts: dict[tuple[str, str, str], float]) -> WordTriples:
    keys, kept = np.unique(np.array([*map(triple_key, lifts)], np.int32), return_index=True)
    steps = np.round(np.array([*lifts.values()])[kept] / STEP)
    return WordTriples(keys, steps.clip(0, 255).astype(np.uint8))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("terms", type=Path, help="the folder of CSpell's package")
    parser.add_argument("--usr", type=Path, default=Path("/usr"))
    options = parser.parse_args()
    share, folder = options.usr / "share", options.terms / "dict"
    terms = gzip.decompress((folder / "softwareTerms.txt.gz").read_bytes()).decode()
    terms += "".join((folder / f"{name}.txt").read_text("utf-8") for name in TERMS)
    listing = options.usr / "lib/python3/dist-packages/codespell_lib/data/dictionary.txt"
    spoken, triples = speech(share / "pocketsphinx/model/en-us/en-us.lm.bin")
    language = english(
        share / "dict/scowl",
        set(terms.lower().splitlines()),
        {line.partition("->")[0] for line in listing.read_text("utf-8").splitlines()},
        spoken,
        writing(share / "doc"),
    )
    language = replace(language, triples=stored_triples(triples))
    archive = io.BytesIO()
    pack_archive(archive, KIND, VERSION, language.to_data() | {"errors": EditTally().to_data()})
    ENGLISH.write_bytes(gzip.compress(archive.getvalue(), mtime=0))


if __name__ == "__main__":
    main()
