"""The speller on single words beside symspellpy and pyspellchecker, and how its costs grow."""

import gzip
import random
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import common
from spellchecker import SpellChecker
from spelling_texts import books, symspell_counts, test_set
from symspellpy import SymSpell, Verbosity

import plainbayes as pb

Pairs = list[tuple[str, str]]
Corrector = Callable[[str], str]
COLUMNS = ("measure", "plainbayes", "symspellpy", "pyspellchecker", "target", "met")


def row(
    measure: str, form: str, *figures: float, least: float | None = None, most: float | None = None
) -> None:
    """Print our figure, then those of the peers that have one."""
    cells = [form.format(figure) for figure in figures] + [""] * (3 - len(figures))
    target, met = "", ""
    if least is not None:
        target, met = f"≥ {form.format(least)}", "yes" if figures[0] >= least else "**no**"
    if most is not None:
        target, met = f"≤ {form.format(most)}", "yes" if figures[0] <= most else "**no**"
    common.row(measure, *cells, target, met)


def seconds(
    *works: Callable[[], object], rounds: int = 5, clock: Callable[[], float] = time.perf_counter
) -> list[float]:
    """The best time of each. They take turns, so that a busy spell slows them alike."""
    best = [float("inf")] * len(works)
    for _ in range(rounds):
        for number, work in enumerate(works):
            start = clock()
            work()
            best[number] = min(best[number], clock() - start)
    return best


def megabytes(build: Callable[[], object]) -> tuple[float, float]:
    """What the built object holds, and the most that was held while building it."""
    tracemalloc.start()
    _built = build()
    held, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return held / 1e6, peak / 1e6


def accuracy(correct: Corrector, pairs: Pairs) -> float:
    return 100 * sum(correct(wrong) == right for wrong, right in pairs) / len(pairs)


def first_suggestion(speller: pb.Speller) -> Corrector:
    return lambda word: next((best for best, _ in speller.suggest(word, 1)), word)


def each(correct: Callable[[str], object], words: Iterable[str]) -> Callable[[], object]:
    return lambda: [correct(word) for word in words]


def build_symspell(counts: dict[str, int]) -> SymSpell:
    symspell = SymSpell(max_dictionary_edit_distance=2, prefix_length=7)
    for word, count in counts.items():
        symspell.create_dictionary_entry(word, count)
    return symspell


def build_pyspell(counts: dict[str, int]) -> SpellChecker:
    checker = SpellChecker(language=None)
    checker.word_frequency.load_json(counts)
    return checker


def report_accuracy(
    folder: Path, ours: pb.Speller, english: pb.Speller, peers: list[Corrector]
) -> None:
    for name, target in (("spell-testset1", 86), ("spell-testset2", 85)):
        pairs = test_set(folder / f"{name}.txt")
        scores = [accuracy(correct, pairs) for correct in (first_suggestion(ours), *peers)]
        row(f"{name}, first suggestion right", "{:.1f}%", *scores, least=target)
        shipped = accuracy(first_suggestion(english), pairs)
        row("the same, shipped dictionary", "{:.1f}%", shipped, least=max(target, scores[0]) - 4)
        by_word = accuracy(lambda word: english.correct_words([word])[0], pairs)
        row("the same, by `correct_words`", "{:.1f}%", by_word)
        row("the same, by `correct`", "{:.1f}%", accuracy(english.correct, pairs))


def misspellings(folder: Path, speller: pb.Speller, n: int) -> list[str]:
    with gzip.open(folder / "misspellings_train.tsv.gz", "rt", encoding="utf-8") as lines:
        typed = {line.split("\t")[0] for line in lines}
    unknown = sorted(w for w in typed if w.isalpha() and w.islower() and w not in speller)
    return random.Random(0).sample(unknown, n)


def report_speed(folder: Path, ours: pb.Speller, symspell: Corrector, pyspell: Corrector) -> None:
    words = misspellings(folder, ours, 5000)
    few = words[:20]  # pyspellchecker takes up to a second a word

    def on_one_thread() -> None:
        ours.n_jobs = 1
        ours.correct_words(words)
        ours.n_jobs = None

    peer, batch, serial, by_word, by_text, suggest = seconds(
        each(symspell, words),
        lambda: ours.correct_words(words),
        on_one_thread,
        each(lambda word: ours.correct_words([word]), words),
        each(ours.correct, words),
        each(ours.suggest, words),
    )
    slowest = seconds(each(symspell, few))[0] / seconds(each(pyspell, few), rounds=1)[0]
    row("distinct misspellings a second", "{:,.0f}", len(words) / batch, len(words) / peer)
    row("speed of `correct_words` on them", "{:.3g}×", peer / batch, 1, slowest, least=6)
    row("the same, one thread", "{:.3g}×", peer / serial, 1)
    for name, taken in (("correct_words", by_word), ("correct", by_text), ("suggest", suggest)):
        row(f"speed of `{name}`, one word a call", "{:.3g}×", peer / taken, 1, least=1)


def report_building(counts: dict[str, int]) -> None:
    builds = [lambda b=build: b(counts) for build in (pb.Speller, build_symspell, build_pyspell)]
    times = seconds(builds[0]) + seconds(*builds[1:], rounds=1)
    row("building the index", "{:.2f} s", *times, most=0.3)
    held, peak = zip(*map(megabytes, builds), strict=True)
    row("memory held", "{:.0f} MB", *held, most=50)
    row("memory at the peak of building", "{:.0f} MB", *peak)
    row("`Speller()`, reading the English data too", "{:.2f} s", *seconds(pb.Speller, rounds=3))
    row("memory that it holds", "{:.0f} MB", megabytes(pb.Speller)[0], most=50)


def report_texts(folder: Path, english: pb.Speller) -> None:
    unbroken = "speling," * 125_000
    taken = seconds(lambda: english.correct(unbroken), rounds=2)
    row("a megabyte with no spaces", "{:.3f} s", *taken, most=0.1)

    command = [sys.executable, "-m", "plainbayes", "spell"]
    for name, text in (("one line", "the pakage came"), ("big.txt", books(folder))):
        data = text.encode()
        taken = seconds(
            lambda data=data: subprocess.run(command, input=data, capture_output=True, check=True),
            rounds=2,
        )
        row(f"`plainbayes spell` on {name}", "{:.2f} s", *taken)


def report_peers(folder: Path, english: pb.Speller) -> None:
    counts = symspell_counts()
    ours = pb.Speller(counts)
    symspell, pyspell = build_symspell(counts), build_pyspell(counts)
    peers: list[Corrector] = [
        lambda word: symspell.lookup(word, Verbosity.TOP, 2, include_unknown=True)[0].term,
        lambda word: pyspell.correction(word) or word,
    ]

    print("All three use symspellpy's dictionary, unless the row is about the shipped English.")
    common.heading(*COLUMNS)
    report_accuracy(folder, ours, english, peers)
    report_speed(folder, ours, *peers)
    report_building(counts)
    report_texts(folder, english)


def report_growth(folder: Path, english: pb.Speller) -> None:
    """In processor time. The million words are English ones, then compounds of two."""
    known, rng = sorted(symspell_counts().items(), key=lambda pair: -pair[1]), random.Random(0)
    parts = [word for word, _ in known if len(word) < 7]
    compounds = ("".join(rng.sample(parts, 2)) for _ in range(1_000_000))
    words = [*(dict(known) | dict.fromkeys(compounds, 1000) | dict(known)).items()]
    dictionaries = [dict(words[:n]) for n in (100_000, 1_000_000)]
    spellers = [pb.Speller(counts) for counts in dictionaries]
    typed = misspellings(folder, spellers[1], 1000)
    text = books(folder)
    texts = [text[: len(text) // 10], text]

    common.heading("ten times the input", "a tenth", "all", "time (target 11×)", "peak memory")
    for name, work, inputs in [
        ("building, 1,000,000 words", pb.Speller, dictionaries),
        ("1,000 misspellings in them", lambda one: one.correct_words(typed), spellers),
        ("`correct` on big.txt", english.correct, texts),
    ]:
        works = [partial(work, one) for one in inputs]
        small, large = seconds(*works, rounds=2, clock=time.process_time)
        least, most = (megabytes(one)[1] for one in works)
        growth = f"{large / small:.1f}×" + " MISSED" * (large > 11 * small)
        memory = f"{most / least:.1f}× ({most:.3g} MB)"
        common.row(name, common.duration(small), common.duration(large), growth, memory)


def main() -> None:
    parser = common.arguments(__doc__)
    options = parser.parse_args()
    folder = options.data / "spelling"
    if not folder.is_dir():
        parser.error(f"{folder} is not a folder; pass --data")
    english = pb.Speller()
    if options.only in "peers":
        report_peers(folder, english)
    if options.only in "growth":
        report_growth(folder, english)


if __name__ == "__main__":
    main()
