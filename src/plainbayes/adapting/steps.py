"""The arithmetic of learning from a row's error, and of taking that back.

A row's *error* r is its one-hot label less its posterior, and each of its keys counts by an amount
v. A key keeps S = Σ r·v and G = Σ |r|²v²/2, and its evidence is rate × v·S / √(0.1 + G). That is
AdaGrad's dual averaging (Duchi, Hazan and Singer, 2011). `rate`, and the `scale` of the counted
evidence, are learned from the same errors.
"""

import math

import numpy as np

from plainbayes.arrays import Array, Floats, Ints
from plainbayes.compiling import inline, lean_kernel

# A key's sums: the weight of the rows that have it, G, and then S for each class.
ROWS, SQUARES, ERRORS = range(3)
# The state. FITTED and JUDGED are the weights of the rows before adapting began, and since.
SCALE, RATE, RIGHT_LATELY, FITTED, JUDGED, STATE_SIZE = range(6)
# A step, as it is kept to be taken back: the last two are factors, and then comes r.
MARK, WEIGHT, LOSS, IS_RIGHT, PUSH, RIGHT_CHANGE, SCALE_CHANGE, RATE_CHANGE, ERROR = range(9)

FIRST_RATE, _LEAST_RATE, _MOST = 0.5, 0.1, 8.0
_LEAST_SQUARES = 0.1
# For each row that a word was counted in before, G starts this much higher. So a correction moves
# the words that the model knows least, and leaves other messages alone.
_FIRMNESS = 1.5
_MARGIN, _MOST_PUSH = 0.2, 40.0
_MOST_WEIGHT = 4.0  # of one step, in typical rows
_LATELY = 50  # rows
_MARK_BITS = 20  # enough to find a row among the latest, and too few to work one out from
_WILD_LOSS, _MOST_LOSS = 15.0, -math.log(1e-15)


@lean_kernel
def fill_amounts(bounds: Ints, spans: Ints, amount: float, amounts: Floats) -> None:
    """Each key's v. If `amount` is 0, that is 1/√(the tokens of its document)."""
    for row in range(len(bounds) - 1):
        n_tokens = 0
        for i in range(bounds[row], bounds[row + 1]):
            n_tokens += spans[i, 1] > spans[i, 0]
        for i in range(bounds[row], bounds[row + 1]):
            amounts[i] = amount or 1 / math.sqrt(max(n_tokens, 1))


@lean_kernel
def add_marks(bounds: Ints, spans: Ints, hashes: Array, columns: Ints, steps: Floats) -> None:
    """A row's mark is a short checksum of its keys, in any order."""
    for row in range(len(steps)):
        mark = np.uint64(steps[row, MARK])
        for i in range(bounds[row], bounds[row + 1]):
            if spans[i, 1] > spans[i, 0]:
                bits = hashes[i] + np.uint64(columns[i * (len(columns) > 1)])
                bits *= np.uint64(0x9E3779B97F4A7C15)
                mark += (bits ^ bits >> np.uint64(29)) * np.uint64(0xBF58476D1CE4E5B9) >> 40
        steps[row, MARK] = mark & np.uint64((1 << _MARK_BITS) - 1)


@lean_kernel
def begin_keys(
    keys: Ints, amounts: Floats, counted: Floats, unit: float, are_words: bool, sums: Floats
) -> None:
    """Keys that are new here start from the weight of the rows that they were `counted` in."""
    for i in range(len(keys)):
        if keys[i] >= 0 and sums[keys[i], ROWS] == 0:
            sums[keys[i], ROWS] = counted[i] / unit
            sums[keys[i], SQUARES] = are_words * _FIRMNESS * counted[i] / unit * amounts[i] ** 2


@inline
def _reach(sums: Floats, key: int, amount: float) -> float:
    return amount / math.sqrt(_LEAST_SQUARES + sums[key, SQUARES])


@inline
def _add_row(
    first: int, stop: int, keys: Ints, amounts: Floats, sums: Floats, rate: float, scores: Floats
) -> None:
    for i in range(first, stop):
        if keys[i] >= 0:
            reach = rate * _reach(sums, keys[i], amounts[i])
            for label in range(len(scores)):
                scores[label] += reach * sums[keys[i], ERRORS + label]


@lean_kernel
def add_evidence(
    bounds: Ints, keys: Ints, amounts: Floats, sums: Floats, rate: float, scores: Floats
) -> None:
    """Add the keys' evidence to (rows, classes) scores."""
    for row in range(len(scores)):
        _add_row(bounds[row], bounds[row + 1], keys, amounts, sums, rate, scores[row])


@inline
def _rarity(sums: Floats, key: int, are_words: Array, columns: Ints) -> float:
    return are_words[columns[key]] / (1 + sums[key, ROWS]) ** 2


@inline
def _half_square(error: Floats) -> float:
    total = 0.0
    for own in error:
        total += own * own
    return total / 2


@inline
def _changed(state: Floats, which: int, slope: float, least: float) -> float:
    """A step on the logarithm, of at most a factor of two. Returns the factor."""
    before, slope = state[which], state[which] * slope
    after = before * (min(1 + slope, 2.0) if slope > 0 else max(1 / (1 - slope), 0.5))
    state[which] = min(max(after, min(least, before)), _MOST)
    return state[which] / before


@lean_kernel
def take_steps(
    bounds: Ints, keys: Ints, amounts: Floats, columns: Ints, are_words: Array,
    evidence: Floats, labels: Ints, weights: Floats, unit: float,
    class_weights: Floats, biases: Floats,
    sums: Floats, state: Floats, work: Floats, steps: Floats,
) -> None:  # fmt: skip
    """Judge each row in turn and learn from its error. `evidence` is that of the counts.

    `work` is room for three rows of scores. Rows are added to `class_weights`.
    """
    n_classes, counted, adapted, scores = len(biases), work[0], work[1], work[2]
    for row in range(len(labels)):
        label, step, first, stop = labels[row], steps[row], bounds[row], bounds[row + 1]
        weight, error = weights[row * (len(weights) > 1)] / unit, step[ERROR:]
        size, best = min(weight, _MOST_WEIGHT), 0
        for c in range(n_classes):
            evidence[row, c], adapted[c] = max(evidence[row, c], -1e100), 0.0
            prior = math.log(class_weights[c] or unit / 2) + biases[c]
            counted[c] = prior + state[SCALE] * evidence[row, c]
        _add_row(first, stop, keys, amounts, sums, 1.0, adapted)
        for c in range(n_classes):
            scores[c] = counted[c] + state[RATE] * adapted[c]
            best = c if scores[c] > scores[best] + 1e-11 else best
        total = 0.0
        for c in range(n_classes):
            error[c] = math.exp(scores[c] - scores[best])
            total += error[c]
        is_known = class_weights[label] > 0
        loss = scores[best] - scores[label] + math.log(total)
        step[WEIGHT], step[LOSS] = weight, min(loss, _MOST_LOSS)
        step[IS_RIGHT] = is_known and best == label
        scale_slope = rate_slope = 0.0
        for c in range(n_classes):
            error[c] = size * ((c == label) - error[c] / total)
            scale_slope += error[c] * (evidence[row, c] - evidence[row, label])
            rate_slope += error[c] * adapted[c]
        class_weights[label] += weight * unit

        # Moderators often send only the mistakes, by which all evidence would seem worthless. So
        # how far to trust it is learned only while the model is right more often than chance.
        step[RIGHT_CHANGE] = (step[IS_RIGHT] - 1 / n_classes - state[RIGHT_LATELY]) / _LATELY
        state[RIGHT_LATELY] += step[RIGHT_CHANGE]
        state[JUDGED] += weight
        n_rows = state[FITTED] + state[JUDGED]
        pace = is_known / min(5 + n_rows / 10, 100)
        pace *= state[RIGHT_LATELY] > 0 or loss > _WILD_LOSS
        vouched_for = max((state[FITTED] / n_rows) ** 2, 1e-9)  # by the rows of the fit
        step[SCALE_CHANGE] = _changed(state, SCALE, pace * scale_slope, vouched_for)
        step[RATE_CHANGE] = _changed(state, RATE, 3 * pace * rate_slope, _LEAST_RATE)

        square, room = _half_square(error), 0.0
        for i in range(first, stop):
            if (key := keys[i]) >= 0:
                sums[key, SQUARES] += square * amounts[i] ** 2
                reach = state[RATE] * _reach(sums, key, amounts[i])
                room += reach * amounts[i] * _rarity(sums, key, are_words, columns)
                for c in range(n_classes):
                    counted[c] += reach * (sums[key, ERRORS + c] + error[c] * amounts[i])
        # A message that this step would leave on the wrong side is pushed over by its rare words.
        push = 0.0
        for c in range(n_classes if room and error[label] > size / 2 else 0):
            if c != label:
                short = (counted[c] - counted[label] + _MARGIN) * min(size, 1.0)
                push = max(push, min(short / (room * (error[label] - error[c])), _MOST_PUSH))
        step[PUSH] = push
        for i in range(first, stop):
            if (key := keys[i]) >= 0:
                amount = amounts[i] * (1 + push * _rarity(sums, key, are_words, columns))
                sums[key, ROWS] += weight
                for c in range(n_classes):
                    sums[key, ERRORS + c] += error[c] * amount


@lean_kernel
def take_back(
    bounds: Ints, keys: Ints, amounts: Floats, columns: Ints, are_words: Array,
    labels: Ints, weights: Floats, unit: float, marks: Floats,
    sums: Floats, state: Floats, steps: Floats, undone: Array,
) -> None:  # fmt: skip
    """Erase the keys that only these rows had, and undo those of their steps that are kept."""
    for row in range(len(labels) - 1, -1, -1):
        weight, at = weights[row * (len(weights) > 1)] / unit, len(steps) - 1
        while at >= 0 and (
            steps[at, MARK] != marks[row, MARK]
            or undone[at]
            or steps[at, ERROR + labels[row]] <= 0
            or abs(steps[at, WEIGHT] - weight) > 1e-9 * weight
        ):
            at -= 1
        square = 0.0
        if at >= 0:
            undone[at], square = True, _half_square(steps[at, ERROR:])
            state[SCALE] = min(max(state[SCALE] / steps[at, SCALE_CHANGE], 1e-9), _MOST)
            state[RATE] = min(max(state[RATE] / steps[at, RATE_CHANGE], _LEAST_RATE), _MOST)
            state[RIGHT_LATELY] -= steps[at, RIGHT_CHANGE]
            state[JUDGED] = max(state[JUDGED] - weight, 0.0)
        for i in range(bounds[row], bounds[row + 1]):
            if (key := keys[i]) < 0:
                continue
            sums[key, ROWS] -= weight
            if sums[key, ROWS] <= 1e-6 * max(weight, 1.0):
                for j in range(sums.shape[1]):
                    sums[key, j] = 0.0
            elif at >= 0:
                rarity = _rarity(sums, key, are_words, columns)
                sums[key, SQUARES] = max(sums[key, SQUARES] - square * amounts[i] ** 2, 0.0)
                for c in range(sums.shape[1] - ERRORS):
                    amount = amounts[i] * (1 + steps[at, PUSH] * rarity)
                    sums[key, ERRORS + c] -= steps[at, ERROR + c] * amount
