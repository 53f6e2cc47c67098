"""The speller on running text beside aspell and symspellpy, each with its own English.

apt-get install aspell aspell-en, and the manuals that spelling_texts.py names.
"""

import random
import re
import subprocess
import time
from collections import Counter
from importlib.resources import files
from pathlib import Path

import common
import spelling_texts as texts
from symspellpy import SymSpell, Verbosity

import plainbayes as pb

SENTENCES = 4000  # for each kind of slip
PEERS_SENTENCES, PEERS_WORDS = 600, 15_000  # the peers are slow, so they get a sample


class Ours:
    def __init__(self):
        self.speller = pb.Speller()

    def correct(self, passages):
        return [self.speller.correct(passage) for passage in passages]

    def first_suggestions(self, words):
        return [next((best for best, _ in self.speller.suggest(w, 1)), w) for w in words]


class Aspell:
    """Puts its first suggestion in the place of each word that it does not know."""

    def correct(self, passages):
        words = sorted({word for passage in passages for word in texts.WORD.findall(passage)})
        fixes = dict(zip(words, self.first_suggestions(words), strict=True))
        return [texts.WORD.sub(lambda word: fixes[word[0]], passage) for passage in passages]

    def first_suggestions(self, words):
        command = ["aspell", "pipe", "--lang=en", "--encoding=utf-8"]
        lines = "".join(f"^{word}\n" for word in words)
        output = subprocess.run(command, input=lines, capture_output=True, text=True, check=True)
        answers = re.findall(r"((?:.+\n)*)\n", output.stdout.partition("\n")[2])
        found = (re.match(r"&.*?: ([^,\n]+)", answer) for answer in answers)
        return [best[1] if best else word for word, best in zip(words, found, strict=True)]


class Symspell:
    def __init__(self):
        folder, self.symspell = files("symspellpy"), SymSpell()
        self.symspell.load_dictionary(folder / "frequency_dictionary_en_82_765.txt", 0, 1)
        self.symspell.load_bigram_dictionary(
            folder / "frequency_bigramdictionary_en_243_342.txt", 0, 2
        )

    def correct(self, passages):
        return ["\n".join(map(self._line, passage.split("\n"))) for passage in passages]

    def _line(self, line):
        words = " ".join(texts.prose_words(line))
        return words and self.symspell.lookup_compound(words, 2)[0].term

    def first_suggestions(self, words):
        lookup = self.symspell.lookup
        return [lookup(word, Verbosity.TOP, 2, include_unknown=True)[0].term for word in words]


def row(measure, form, figures, least=None, most=None):
    target = ""
    if least is not None:
        target = f"≥ {form.format(least)}" + " MISSED" * (figures[0] < least)
    if most is not None:
        target = f"≤ {form.format(most)}" + " MISSED" * (figures[0] > most)
    common.row(measure, *map(form.format, figures), target)


def changes(corrector, passages):
    """How often each change was made."""
    corrected = zip(passages, corrector.correct(passages), strict=True)
    found = (change for both in corrected for change in texts.differences(*both))
    return Counter((" ".join(old), " ".join(new)) for old, new in found)


def shares_changed(correctors, passages, show):
    """Every change counts against a corrector, even one that mends a real typo."""
    lines = [line for passage in passages for line in passage.split("\n") if line]
    sample = random.Random(0).sample(lines, len(lines) * PEERS_WORDS // _size(passages))
    shares = []
    for corrector in correctors:
        given = passages if isinstance(corrector, Ours) else sample
        made = changes(corrector, given)
        shares.append(sum(n * len(old.split()) for (old, _), n in made.items()) / _size(given))
        if show and given is passages:
            print(", ".join(f"{old} -> {new} ({n})" for (old, new), n in made.most_common()))
    return shares


def _size(passages):
    return sum(len(texts.prose_words(passage)) for passage in passages)


def share_mended(corrector, cases):
    """Each sentence is corrected alone. What happens to its other words is counted elsewhere."""
    mended = 0
    for (typed, meant), got in zip(cases, corrector.correct([t for t, _ in cases]), strict=True):
        slips = [right for _, right in texts.differences(typed, meant)]
        still_wrong = {word for _, right in texts.differences(got, meant) for word in right}
        mended += still_wrong.isdisjoint(word for right in slips for word in right)
    return mended / len(cases)


def megabytes_a_second(corrector, passages):
    start = time.process_time()
    corrector.correct(passages)
    return sum(len(one.encode()) for one in passages) / 1e6 / (time.process_time() - start)


def report_harm(correctors, options, book):
    manuals = texts.DEVELOPMENT if options.development else texts.HELD_OUT
    pages = []
    for package, pattern in manuals.items():
        pages += texts.manual(options.manuals, pattern) or exit(f"Install {package}.")
    shares = [1e5 * share for share in shares_changed(correctors, pages, options.show)]
    row(f"changed in {_size(pages):,} words of manuals, per 100,000", "{:,.1f}", shares, most=20)
    paragraphs = [paragraph for page in pages for paragraph in page.split("\n\n")]
    alone = 1e5 * shares_changed(correctors[:1], paragraphs, options.show)[0]
    row("the same, each paragraph alone", "{:,.1f}", [alone, *shares[1:]])
    shares = shares_changed(correctors, [book], options.show)
    row("words changed in big.txt", "{:.3%}", shares, most=0.0014)
    alone = shares_changed(correctors[:1], texts.sentences(book), options.show)
    row("the same, each sentence alone", "{:.3%}", alone + shares[1:], most=0.0014)


def report_mending(correctors, folder, book):
    sentences = texts.sentences(book)
    for kind, slip in texts.slips(folder).items():
        cases = texts.slipped(sentences, *slip, SENTENCES)
        shares = [share_mended(correctors[0], cases)]
        shares += (share_mended(peer, cases[:PEERS_SENTENCES]) for peer in correctors[1:])
        least = 0.85 if kind in ("misspellings", "slips of the finger") else 0.8
        row(f"{kind} mended, of {len(cases):,}", "{:.1%}", shares, least)
    for name, least in (("spell-testset1", 0.889), ("spell-testset2", 0.85)):
        wrong, right = zip(*texts.test_set(folder / f"{name}.txt"), strict=True)
        firsts = (map(str.lower, one.first_suggestions(wrong)) for one in correctors)
        shares = [sum(map(str.__eq__, got, map(str.lower, right))) / len(right) for got in firsts]
        row(f"{name}, first suggestion right", "{:.1%}", shares, least)


def report_speed(correctors, book):
    """In processor time. aspell runs in another process, and is asked about each word only once."""
    ours, _, symspell = correctors
    middle = book[len(book) // 2 :]
    peer = megabytes_a_second(symspell, [middle[:100_000]])
    pages = [middle[start : start + 5000] for start in range(0, 1_000_000, 5000)]
    for name, passages, least in (("big.txt", [book], 2), ("pages of 5,000 letters", pages, 0)):
        speed = max(megabytes_a_second(ours, passages) for _ in range(2))
        verdict = f"≥ 10× and {least} MB/s" if least else "≥ 10×"
        verdict += " MISSED" * (speed < max(least, 10 * peer))
        figures = f"{speed:.1f} MB/s, {speed / peer:.0f}×", "", f"{peer:.3f} MB/s"
        common.row(f"speed on {name}", *figures, verdict)


def main():
    parser = common.arguments(__doc__)
    parser.add_argument("--manuals", type=Path, default=Path("/usr/share/doc"))
    parser.add_argument("--development", action="store_true", help="spare the held-out manuals")
    parser.add_argument("--show", action="store_true", help="list our changes to right text")
    options = parser.parse_args()
    folder = options.data / "spelling"
    if not folder.is_dir():
        parser.error(f"{folder} is not a folder; pass --data")
    correctors, book = [Ours(), Aspell(), Symspell()], texts.books(folder)
    common.heading("measure", "plainbayes", "aspell", "symspellpy", "target")
    if options.only in "harm":
        report_harm(correctors, options, book)
    if options.only in "mending":
        report_mending(correctors, folder, book)
    if options.only in "speed":
        report_speed(correctors, book)


if __name__ == "__main__":
    main()
