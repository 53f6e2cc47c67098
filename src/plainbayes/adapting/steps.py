"""The arithmetic of learning from a row's error, and of taking that back.

A row's *error* r is its one-hot label less its posterior, and each of its keys counts by an amount
v. A key keeps S = Σ r·v and G = Σ |r|²v²/2, and its evidence is rate × v·S / √(0.1 + G). That is
AdaGrad's dual averaging (Duchi, Hazan and Singer, 2011). `rate`, and the `scale` of the counted
evidence, are learned from the same errors.
"""

import math

import numpy as np

from plainbayes.base.arrays import Array, Floats, Ints
from plainbayes.compiling import inline, lean_kernel

# A key's sums: the weight of the rows that have it, G, and then S for each class.
ROWS, SQUARES, ERRORS = range(3)
# The state. FITTED and JUDGED are the weights of the rows before adapting began, and since.
# RUN is that of the latest rows in a row that had the class at RUN_CLASS.
SCALE, RATE, RIGHT_LATELY, FITTED, JUDGED, RUN, RUN_CLASS, STATE_SIZE = range(8)
# A step, as it is kept to be taken back: the last two are factors, and then comes r.
MARK, WEIGHT, LOSS, IS_RIGHT, HEED, PUSH, RIGHT_CHANGE, SCALE_CHANGE, RATE_CHANGE, ERROR = range(10)

FIRST_RATE, _LEAST_RATE, _LEAST_SCALE, _MOST = 0.5, 0.1, 1e-9, 8.0
_LEAST_SQUARES = 0.1
# For each row that a word was counted in before, G starts this much higher. So a correction moves
# the words that the model knows least, and leaves other messages alone.
_FIRMNESS = 1.5
# A near copy lacks some of the message's words, so the worse the mistake, the wider the margin.
_MARGIN, _MARGIN_BY_LOSS, _MOST_PUSH = 0.2, 0.4, 40.0
_MOST_WEIGHT = 4.0  # of one step, in typical rows
NEXT_TO_NO_ROWS = 1e-6  # what rounding may leave of fractional weights
_USUAL_RUN = 10  # rows of one class, at least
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


@lean_kernel
def _square(step: Floats) -> float:
    """What a step adds to G, over v². As far as a row is only counted, it makes its keys firmer."""
    total = 0.0
    for own in step[ERROR:]:
        total += (step[HEED] * own) ** 2
    return total / 2 + (1 - step[HEED]) * _FIRMNESS * step[WEIGHT]


@lean_kernel
def take_steps(
    bounds: Ints, keys: Ints, amounts: Floats, columns: Ints, are_words: Array,
    evidence: Floats, labels: Ints, weights: Floats, unit: float,
    class_weights: Floats, biases: Floats,
    sums: Floats, state: Floats, work: Floats, steps: Floats,
) -> None:  # fmt: skip
    """Judge each row in turn and learn from its error. `evidence` is that of the counts.

    `work` is room for two rows of scores. Rows are added to `class_weights`.
    """
    counted, corrected = work[0], work[1]
    for row in range(len(labels)):
        label, step, first, stop = labels[row], steps[row], bounds[row], bounds[row + 1]
        step[WEIGHT] = weights[row if len(weights) > 1 else 0] / unit
        for c in range(len(biases)):
            evidence[row, c], corrected[c] = max(evidence[row, c], -1e100), 0.0
            prior = math.log(class_weights[c] if class_weights[c] else unit / 2) + biases[c]
            counted[c] = prior + state[SCALE] * evidence[row, c]
        _add_row(first, stop, keys, amounts, sums, 1.0, corrected)
        _judge(counted, corrected, state[RATE], label, step)
        step[IS_RIGHT] *= class_weights[label] > 0
        step[HEED] = _heed(label, step[WEIGHT], class_weights, unit, state)
        is_new = class_weights[label] / unit + step[WEIGHT] <= state[RUN] * (1 + 1e-9)
        _learn_trust(evidence[row], corrected, label, is_new, state, step)
        own_keys, own_amounts = keys[first:stop], amounts[first:stop]
        _learn_keys(
            own_keys, own_amounts, columns, are_words, label, state[RATE], counted, sums, step
        )
        class_weights[label] += step[WEIGHT] * unit


@lean_kernel
def _judge(counted: Floats, corrected: Floats, rate: float, label: int, step: Floats) -> None:
    """Fill in the step's loss and its error, which is larger for a heavier row."""
    error, top, best = step[ERROR:], -np.inf, 0
    for c in range(len(error)):
        error[c] = counted[c] + rate * corrected[c]
        if error[c] > top + 1e-11:
            top, best = error[c], c
    margin, total = top - error[label], 0.0
    for c in range(len(error)):
        error[c] = math.exp(error[c] - top)
        total += error[c]
    step[LOSS], step[IS_RIGHT] = min(margin + math.log(total), _MOST_LOSS), best == label
    for c in range(len(error)):
        error[c] = min(step[WEIGHT], _MOST_WEIGHT) * ((c == label) - error[c] / total)


@lean_kernel
def _heed(label: int, weight: float, class_weights: Floats, unit: float, state: Floats) -> float:
    """How much of its step a row takes: less and less, as a run of one class outlasts chance.

    Rows that are sorted by class would teach that everything is of the last. They are only counted.
    """
    run = state[RUN] if state[RUN_CLASS] == label else 0.0
    state[RUN], state[RUN_CLASS], others = run + weight, label, 0.0
    for c in range(len(class_weights)):
        others += class_weights[c] * (c != label)
    if others == 0:
        return 0.0
    usual = max(4 * (1 + (class_weights[label] - run * unit) / others), _USUAL_RUN)
    return (usual / max(run, usual)) ** 2


@lean_kernel
def _learn_trust(
    evidence: Floats, corrected: Floats, label: int, is_new: bool, state: Floats, step: Floats
) -> None:
    """Move the scale and the rate down the slope of the row's loss.

    `is_new` says that its class first came in this run, so that the counts could not know it.
    """
    scale_slope = rate_slope = 0.0
    for c in range(len(evidence)):
        scale_slope += step[ERROR + c] * (evidence[c] - evidence[label])
        rate_slope += step[ERROR + c] * corrected[c]
    step[RIGHT_CHANGE] = (step[IS_RIGHT] - 1 / len(evidence) - state[RIGHT_LATELY]) / _LATELY
    state[RIGHT_LATELY] += step[RIGHT_CHANGE]
    state[JUDGED] += step[WEIGHT]
    n_rows = state[FITTED] + state[JUDGED]
    # Moderators often send only the mistakes, by which all evidence would seem worthless. So
    # nothing moves while the model is right less often than chance, unless it is wildly wrong.
    is_fair = state[RIGHT_LATELY] > 0 or step[LOSS] > _WILD_LOSS
    pace = (is_fair and step[HEED] == 1 and not is_new) / min(5 + n_rows / 10, 50)
    vouched_for = max((state[FITTED] / n_rows) ** 2, _LEAST_SCALE)  # by the rows of the fit
    step[SCALE_CHANGE] = _move(state, SCALE, pace * scale_slope, vouched_for)
    step[RATE_CHANGE] = _move(state, RATE, 3 * pace * rate_slope, _LEAST_RATE)


@lean_kernel
def _move(state: Floats, which: int, slope: float, least: float) -> float:
    """A step on the logarithm, of at most a factor of two. Returns the factor."""
    before = state[which]
    change = before * slope
    factor = min(1 + change, 2.0) if change > 0 else max(1 / (1 - change), 0.5)
    state[which] = min(max(before * factor, min(least, before)), _MOST)
    return state[which] / before


@lean_kernel
def _learn_keys(
    keys: Ints, amounts: Floats, columns: Ints, are_words: Array, label: int, rate: float,
    scores: Floats, sums: Floats, step: Floats,
) -> None:  # fmt: skip
    """Add the error to the sums of a row's keys. `scores` are those of the counts alone."""
    error, room, push = step[ERROR:], 0.0, 0.0
    square, size = _square(step), min(step[WEIGHT], _MOST_WEIGHT)
    for i in range(len(keys)):
        if keys[i] >= 0:
            sums[keys[i], SQUARES] += square * amounts[i] ** 2
            reach = rate * _reach(sums, keys[i], amounts[i])
            room += reach * amounts[i] * _rarity(sums, keys[i], are_words, columns)
            for c in range(len(error)):
                scores[c] += reach * (
                    sums[keys[i], ERRORS + c] + step[HEED] * error[c] * amounts[i]
                )
    # A message that the step would leave on the wrong side is pushed over, by its rare words.
    for c in range(len(error)):
        if c != label and room > 0 and error[label] > size / 2:
            margin = _MARGIN + _MARGIN_BY_LOSS * step[LOSS] * step[HEED]
            short = (scores[c] - scores[label] + margin) * min(size, 1.0)
            push = max(push, min(short / (room * (error[label] - error[c])), _MOST_PUSH))
    step[PUSH] = push
    for i in range(len(keys)):
        if keys[i] >= 0:
            amount = amounts[i] * (step[HEED] + push * _rarity(sums, keys[i], are_words, columns))
            sums[keys[i], ROWS] += step[WEIGHT]
            for c in range(len(error)):
                sums[keys[i], ERRORS + c] += error[c] * amount


@lean_kernel
def take_back(
    bounds: Ints, keys: Ints, amounts: Floats, columns: Ints, are_words: Array,
    labels: Ints, weights: Floats, unit: float, marks: Floats,
    sums: Floats, state: Floats, steps: Floats, undone: Array,
) -> None:  # fmt: skip
    """Erase the keys that only these rows had, and undo those of their steps that are kept."""
    for row in range(len(labels) - 1, -1, -1):
        weight = weights[row if len(weights) > 1 else 0] / unit
        at, square = _latest(steps, undone, marks[row, MARK], labels[row], weight), 0.0
        if at >= 0:
            step = steps[at]
            undone[at], square = True, _square(step)
            state[SCALE] = min(max(state[SCALE] / step[SCALE_CHANGE], _LEAST_SCALE), _MOST)
            state[RATE] = min(max(state[RATE] / step[RATE_CHANGE], _LEAST_RATE), _MOST)
            state[RIGHT_LATELY] -= step[RIGHT_CHANGE]
            state[JUDGED] = max(state[JUDGED] - weight, 0.0)
            state[RUN] = max(state[RUN] - weight * (state[RUN_CLASS] == labels[row]), 0.0)
        for i in range(bounds[row], bounds[row + 1]):
            key = keys[i]
            if key >= 0 and sums[key, ROWS] - weight <= NEXT_TO_NO_ROWS * max(weight, 1.0):
                for j in range(sums.shape[1]):
                    sums[key, j] = 0.0
            elif key >= 0:
                sums[key, ROWS] -= weight
                sums[key, SQUARES] = max(sums[key, SQUARES] - square * amounts[i] ** 2, 0.0)
                for c in range(sums.shape[1] - ERRORS if at >= 0 else 0):
                    push = steps[at, PUSH] * _rarity(sums, key, are_words, columns)
                    amount = amounts[i] * (steps[at, HEED] + push)
                    sums[key, ERRORS + c] -= steps[at, ERROR + c] * amount


@lean_kernel
def _latest(steps: Floats, undone: Array, mark: float, label: int, weight: float) -> int:
    """The last step on such a row that is not undone, or -1."""
    for at in range(len(steps) - 1, -1, -1):
        is_like = steps[at, MARK] == mark and steps[at, ERROR + label] > 0 and not undone[at]
        if is_like and abs(steps[at, WEIGHT] - weight) <= 1e-9 * weight:
            return at
    return -1
