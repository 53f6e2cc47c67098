"""Numbers that stand for levels and labels, so that a forgotten one leaves no text behind."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from plainbayes.base.arrays import Ints
from plainbayes.values.strings import Strings


def level_fingerprints(levels: Strings) -> Ints:
    """Fingerprints short enough for any JSON reader."""
    return (levels.fingerprints() >> np.uint64(12)).astype(np.int64)


def class_fingerprints(classes: Sequence[Any]) -> list[int]:
    """A fingerprint for each label. As in a dict, 1, 1.0 and True are one label."""
    texts = [label if isinstance(label, str) else str(int(label)) for label in classes]
    return level_fingerprints(Strings.of(texts)).tolist() if texts else []
