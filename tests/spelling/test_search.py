"""The kernels against slow, obvious twins."""

import math
from functools import cache
from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import plainbayes as pb
from plainbayes.spelling import edits, search
from plainbayes.spelling.language import EDGE
from plainbayes.spelling.reading import WINDOW
from plainbayes.spelling.search import FIRST_SOUND, PREFIX, build_index, spell_out


def plain_edit_cost(meant, typed, costs):
    meant, typed = EDGE + meant + EDGE, EDGE + typed + EDGE

    def step(i, j, one, other):
        if one == other:
            return 0 if len(one) == 1 else math.inf
        plain = math.inf if EDGE in one + other else edits.plain_cost(one, other)
        options = [costs.get((one, other), plain)]
        if len(one) == 2 and one == other[::-1]:
            options.append(edits.SWAP)
        if not other and i > 1 and one == meant[i - 2]:
            options.append(edits.UNDOUBLE)
        if not one and j > 1 and other == typed[j - 2]:
            options.append(edits.DOUBLE)
        return min(options)

    @cache
    def cost(i, j):
        ways = [0 if i == j == 0 else math.inf]
        for a, b in product(range(min(i, 2) + 1), range(min(j, 2) + 1)):
            last = step(i, j, meant[i - a : i], typed[j - b : j])
            if last < math.inf:
                ways.append(cost(i - a, j - b) + round(last * edits.UNIT))
        return min(ways)

    return cost(len(meant), len(typed))


@cache
def plain_distance(one, other):
    if not one or not other:
        return len(one + other)
    ways = [
        plain_distance(one[1:], other[1:]) + (one[0] != other[0]),
        plain_distance(one[1:], other) + 1,
        plain_distance(one, other[1:]) + 1,
    ]
    if len(one) > 1 and one[:2] == other[:2][::-1]:
        ways.append(plain_distance(one[2:], other[2:]) + 1)
    return min(ways)


def deletions(word):
    prefix = word[:PREFIX]
    sizes = range(max(0, len(prefix) - 2), len(prefix) + 1)
    return {kept for size in sizes for kept in combinations(prefix, size)}


def sound(word):
    return int(build_index([word], None).sounds[0])


def plain_cost(meant, typed, costs):
    change = sound(meant) ^ sound(typed)
    return (
        plain_edit_cost(meant, typed, costs)
        + search.ANY_SLIP * (meant != typed)
        + search.STRAY_LETTER * sum(letter not in meant for letter in typed)
        + search.NEW_SOUND * bool(change)
        + search.NEW_OPENING * bool(change & FIRST_SOUND)
    )


def is_candidate(meant, typed):
    return sound(meant) == sound(typed) or (
        deletions(meant) & deletions(typed) and plain_distance(meant, typed) <= search.FARTHEST
    )


words = st.text("aeéschkб", min_size=1, max_size=9)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(
    st.dictionaries(words, st.integers(1, 1000), min_size=1, max_size=12),
    st.lists(st.tuples(words, words), max_size=3),
    st.data(),
)
def test_the_search_finds_what_trying_every_word_finds(counts, pairs, data):
    source = data.draw(st.sampled_from(sorted(counts)))
    cut = data.draw(st.integers(0, len(source)))
    typed = source[:cut] + data.draw(words)[:2] + source[cut + data.draw(st.integers(0, 2)) :]
    speller = pb.Speller(counts).learn_errors(pairs * 40)
    reader = speller._reader
    costs = reader.tally.costs(edits.default_costs("".join(counts)))
    cost = {word: plain_cost(word, typed, costs) for word in counts}
    score = {w: prior - cost[w] for w, prior in zip(reader.words, reader.index.priors, strict=True)}

    found = speller.explain(typed, len(counts))
    for candidate in found:
        assert candidate.likelihood == pytest.approx(math.exp(-cost[candidate.word] / edits.UNIT))
    listed = [candidate.word for candidate in found]
    # A chance collision in the hash table may add a candidate, but none may go missing.
    least = score[listed[0]] - WINDOW if listed else -math.inf
    assert {w for w in counts if is_candidate(w, typed) and score[w] >= least} <= set(listed)
    assert listed == sorted(listed, key=lambda word: (-score[word], -counts[word], word))
    bests = search.best_words(spell_out([typed]), np.array([-10_000]), reader.index, reader._table)
    assert [reader.words[number] for number in bests if number >= 0] == listed[:1]


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.text("abc", min_size=1, max_size=60), st.text("abc", min_size=1, max_size=12))
def test_the_bit_vector_distance_is_the_plain_one(typed, meant):
    places = np.zeros(256, np.int64)
    for at, letter in enumerate(typed):
        places[ord(letter)] |= 1 << at
    found = search._distance(places, len(typed), spell_out([meant]))
    assert found == (plain_distance(meant, typed), sum(letter not in meant for letter in typed))


@pytest.mark.parametrize("pair", ["phone fone", "knight nite", "social soshul", "box bocks"])
def test_words_that_sound_alike_share_a_key(pair):
    one, other = pair.split()
    assert sound(one) == sound(other) != sound(one + "l" + "m")


def test_the_longest_word_is_corrected_and_a_longer_one_is_left():
    longest = "abcdef" * 10
    speller = pb.Speller({longest: 1})
    assert speller.correct_words([longest[:-1] + "g", longest + "g"]) == [longest, longest + "g"]


def test_a_word_that_folding_makes_too_long_is_left():
    word = "\u0958" * 60  # each folds to two code points
    assert pb.Speller({"\u0958" * 30: 1}).correct_words([word]) == [word]


def test_letters_that_share_a_cell_of_the_bit_table_still_differ():
    (candidate,) = pb.Speller({"мир" + "\u0430": 1}).explain("мир" + "\u0630")
    assert candidate.likelihood <= math.exp(-(3 + 1 + 7.5))


def test_the_best_is_found_among_thousands_of_close_candidates():
    counts = {"质" + chr(code): 2 for code in range(0x4E00, 0x5E00)} | {"量质": 1}
    assert pb.Speller(counts).suggest("质量", 1)[0][0] == "量质"
