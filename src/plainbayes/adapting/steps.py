"""The arithmetic of learning from a row's error, and of taking that back.

A row's *error* r is its one-hot label less its posterior, and each of its keys counts by an amount
v. A key keeps S = Σ r·v and G = Σ |r|²v²/2, and its evidence is rate × v·S / √(0.1 + G). That is
AdaGrad's dual averaging (Duchi, Hazan and Singer, 2011). `rate`, and the `scale` of the counted
evidence, are learned from the same errors.
"""

import math
from typing import NamedTuple

import numpy as np

from plainbayes.base.arrays import Array, Floats, Ints, grown
from plainbayes.compiling import inline, lean_kernel
from plainbayes.words.cut import Bags

# A key's sums: the weight of the rows that have it, G, and then S for each class.
ROWS, SQUARES, ERRORS = range(3)
# The state. FITTED and JUDGED are the weights of the rows before adapting began, and since.
# RUN is that of the latest rows in a row that had the class at RUN_CLASS.
SCALE, RATE, RIGHT_LATELY, FITTED, JUDGED, RUN, RUN_CLASS, STATE_SIZE = range(8)
# A step, as it is kept to be taken back. The changes of scale and rate are factors. r starts at
# ERROR, and WEIGHT is in typical rows.
CHECKSUM, WEIGHT, LOSS, IS_RIGHT, HEED, PUSH = range(6)
RIGHT_CHANGE, SCALE_CHANGE, RATE_CHANGE, ERROR = range(6, 10)
KEPT_STEPS = 1000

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
_CHECKSUM_BITS = 20  # enough to find a row among the latest, and too few to work one out from
_WILD_LOSS, _MOST_LOSS = 15.0, -math.log(1e-15)


class Memory(NamedTuple):
    """What the steps read and change."""

    sums: Floats  # (keys, ERRORS + classes)
    state: Floats
    columns: Ints  # the column of each key
    are_words: Array  # for each column


class Counted(NamedTuple):
    """What the counts say of some rows. Each row that is learned is added to `class_weights`."""

    evidence: Floats  # (rows, classes)
    class_weights: Floats
    biases: Floats  # that tuning adds to the log prior
    unit: float  # the weight of a typical row


class Record(NamedTuple):
    """How a model did on its latest rows, each judged just before it was learned."""

    rows: int
    accuracy: float
    log_loss: float

    def __str__(self) -> str:
        which = "row" if self.rows == 1 else f"{self.rows:,} rows"
        return (
            f"On the last {which}, judged just before being learned: "
            f"accuracy {self.accuracy:.1%}, log loss {self.log_loss:.3f}."
        )


class LatestSteps:
    """The steps on the latest rows: enough to take each back, and to say how the model is doing.

    `steps` has the oldest first. It slides along a buffer, so that a new step moves no other.
    """

    def __init__(self, n_classes: int) -> None:
        self.steps = self._buffer = np.zeros((0, ERROR + n_classes))

    def extend(self, steps: Floats) -> None:
        """Add these, and drop the oldest."""
        start = len(self.steps)
        stop = start + len(steps)
        if stop > len(self._buffer):
            self._buffer = grown(self.steps, start + stop)
        self._buffer[start:stop] = steps
        self.steps = self._buffer[:stop][-KEPT_STEPS:]
        self._buffer = self._buffer[stop - len(self.steps) :]

    def remove(self, positions: Ints) -> None:
        """Drop the steps at these places in `steps`."""
        for position in sorted(set(positions.tolist()), reverse=True):
            self.steps[position:-1] = self.steps[position + 1 :]
            self.steps = self.steps[:-1]

    def record(self) -> Record | None:
        """The running record, or None if no row has been judged."""
        weights = self.steps[:, WEIGHT]
        if not weights.any():
            return None
        means = weights @ self.steps[:, [IS_RIGHT, LOSS]] / weights.sum()
        return Record(len(weights), *means.tolist())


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
def add_checksums(bounds: Ints, spans: Ints, hashes: Array, columns: Ints, steps: Floats) -> None:
    """Add some of each row's keys to the checksum in its step. Their order does not matter."""
    for row in range(len(steps)):
        total = np.uint64(steps[row, CHECKSUM])
        for i in range(bounds[row], bounds[row + 1]):
            if spans[i, 1] > spans[i, 0]:
                bits = hashes[i] + np.uint64(columns[i * (len(columns) > 1)])
                bits *= np.uint64(0x9E3779B97F4A7C15)
                total += (bits ^ bits >> np.uint64(29)) * np.uint64(0xBF58476D1CE4E5B9) >> 40
        steps[row, CHECKSUM] = total & np.uint64((1 << _CHECKSUM_BITS) - 1)


@lean_kernel
def begin_keys(keys: Ints, amounts: Floats, n_rows: Floats, are_words: bool, sums: Floats) -> None:
    """Start each key that is new here from the number of rows that it was counted in before."""
    for i, key in enumerate(keys):
        if key >= 0 and sums[key, ROWS] == 0:
            sums[key, ROWS] = n_rows[i]
            sums[key, SQUARES] = are_words * _FIRMNESS * n_rows[i] * amounts[i] ** 2


@inline
def _bag(bags: Bags, row: int) -> tuple[Ints, Floats]:
    """One row's keys and their amounts."""
    span = slice(bags.bounds[row], bags.bounds[row + 1])
    return bags.keys[span], bags.amounts[span]


@inline
def _reach(sums: Floats, key: int, amount: float) -> float:
    return amount / math.sqrt(_LEAST_SQUARES + sums[key, SQUARES])


@inline
def _add_row(bags: Bags, row: int, sums: Floats, rate: float, scores: Floats) -> None:
    keys, amounts = _bag(bags, row)
    for i, key in enumerate(keys):
        if key >= 0:
            reach = rate * _reach(sums, key, amounts[i])
            for label in range(len(scores)):
                scores[label] += reach * sums[key, ERRORS + label]


@lean_kernel
def add_evidence(bags: Bags, sums: Floats, rate: float, scores: Floats) -> None:
    """Add the keys' evidence to (rows, classes) scores."""
    for row in range(len(scores)):
        _add_row(bags, row, sums, rate, scores[row])


@inline
def _rarity(memory: Memory, key: int) -> float:
    """The share of a push that a key takes. Only words take any."""
    return memory.are_words[memory.columns[key]] / (1 + memory.sums[key, ROWS]) ** 2


@lean_kernel
def _square(step: Floats) -> float:
    """What a step adds to G, over v². As far as a row is only counted, it makes its keys firmer."""
    total = 0.0
    for error in step[ERROR:]:
        total += (step[HEED] * error) ** 2
    return total / 2 + (1 - step[HEED]) * _FIRMNESS * step[WEIGHT]


@lean_kernel
def take_steps(
    bags: Bags, labels: Ints, counted: Counted, memory: Memory, work: Floats, steps: Floats
) -> None:
    """Judge each row in turn, learn from its error, and fill in its step.

    Each step comes with its WEIGHT. `work` is room for two rows of scores.
    """
    class_weights, unit, state = counted.class_weights, counted.unit, memory.state
    scores, corrected = work[0], work[1]
    for row, label in enumerate(labels):
        step, evidence = steps[row], counted.evidence[row]
        for c, bias in enumerate(counted.biases):
            evidence[c] = max(evidence[c], -1e100)
            scores[c] = math.log(class_weights[c] or unit / 2) + bias + state[SCALE] * evidence[c]
            corrected[c] = 0.0
        _add_row(bags, row, memory.sums, 1.0, corrected)
        _judge(scores, corrected, state[RATE], label, step)
        step[IS_RIGHT] *= class_weights[label] > 0
        step[HEED] = _heed(label, step[WEIGHT], class_weights, unit, state)
        is_new = class_weights[label] / unit + step[WEIGHT] <= state[RUN] * (1 + 1e-9)
        _learn_trust(evidence, corrected, label, is_new, state, step)
        _learn_keys(bags, row, label, scores, memory, step)
        class_weights[label] += step[WEIGHT] * unit


@lean_kernel
def _judge(scores: Floats, corrected: Floats, rate: float, label: int, step: Floats) -> None:
    """Fill in the step's loss and its error, which is larger for a heavier row."""
    error, top, best = step[ERROR:], -np.inf, 0
    for c in range(len(error)):
        error[c] = scores[c] + rate * corrected[c]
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
    state[RUN], state[RUN_CLASS] = run + weight, label
    others = class_weights[:label].sum() + class_weights[label + 1 :].sum()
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
    bags: Bags, row: int, label: int, scores: Floats, memory: Memory, step: Floats
) -> None:
    """Add the error to the sums of a row's keys. `scores` are those of the counts alone."""
    keys, amounts = _bag(bags, row)
    sums, errors = memory.sums, step[ERROR:]
    square, size, room = _square(step), min(step[WEIGHT], _MOST_WEIGHT), 0.0
    for i, key in enumerate(keys):
        if key >= 0:
            sums[key, SQUARES] += square * amounts[i] ** 2
            reach = memory.state[RATE] * _reach(sums, key, amounts[i])
            room += reach * amounts[i] * _rarity(memory, key)
            for c, error in enumerate(errors):
                scores[c] += reach * (sums[key, ERRORS + c] + step[HEED] * error * amounts[i])
    # A message that the step would leave on the wrong side is pushed over, by its rare words.
    for c, error in enumerate(errors):
        if c != label and room > 0 and errors[label] > size / 2:
            margin = _MARGIN + _MARGIN_BY_LOSS * step[LOSS] * step[HEED]
            short = (scores[c] - scores[label] + margin) * min(size, 1.0)
            step[PUSH] = max(step[PUSH], min(short / (room * (errors[label] - error)), _MOST_PUSH))
    for i, key in enumerate(keys):
        if key >= 0:
            _add_errors(memory, key, amounts[i], step)
            sums[key, ROWS] += step[WEIGHT]


@inline
def _add_errors(memory: Memory, key: int, amount: float, step: Floats) -> None:
    """Add a step to a key's S. A negative amount takes it back."""
    share = amount * (step[HEED] + step[PUSH] * _rarity(memory, key))
    for c, error in enumerate(step[ERROR:]):
        memory.sums[key, ERRORS + c] += error * share


@lean_kernel
def take_back(
    bags: Bags, labels: Ints, blanks: Floats, memory: Memory, kept: Floats, undone: Array
) -> None:
    """Erase the keys that only these rows had, and undo those of their steps that are `kept`.

    `blanks` has a step for each row, that is empty but for its CHECKSUM and WEIGHT.
    """
    sums, state = memory.sums, memory.state
    for row in range(len(labels) - 1, -1, -1):
        step, square, weight = blanks[row], 0.0, blanks[row, WEIGHT]
        at = _latest(kept, undone, step, labels[row])
        if at >= 0:
            undone[at] = True
            step, square = kept[at], _square(kept[at])
            state[SCALE] = min(max(state[SCALE] / step[SCALE_CHANGE], _LEAST_SCALE), _MOST)
            state[RATE] = min(max(state[RATE] / step[RATE_CHANGE], _LEAST_RATE), _MOST)
            state[RIGHT_LATELY] -= step[RIGHT_CHANGE]
            state[JUDGED] = max(state[JUDGED] - weight, 0.0)
            state[RUN] = max(state[RUN] - weight * (state[RUN_CLASS] == labels[row]), 0.0)
        keys, amounts = _bag(bags, row)
        for i, key in enumerate(keys):
            if key >= 0 and sums[key, ROWS] - weight <= NEXT_TO_NO_ROWS * max(weight, 1.0):
                sums[key] = 0.0
            elif key >= 0:
                sums[key, ROWS] -= weight
                sums[key, SQUARES] = max(sums[key, SQUARES] - square * amounts[i] ** 2, 0.0)
                _add_errors(memory, key, -amounts[i], step)


@lean_kernel
def _latest(kept: Floats, undone: Array, blank: Floats, label: int) -> int:
    """The position of the last step on such a row that is not undone, or -1."""
    for at in range(len(kept) - 1, -1, -1):
        is_like = kept[at, CHECKSUM] == blank[CHECKSUM] and kept[at, ERROR + label] > 0
        has_weight = abs(kept[at, WEIGHT] - blank[WEIGHT]) <= 1e-9 * blank[WEIGHT]
        if is_like and has_weight and not undone[at]:
            return at
    return -1
