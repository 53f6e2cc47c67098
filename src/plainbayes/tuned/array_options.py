"""For a part of a family's options whose fields are arrays and numbers."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class ArrayOptions:
    """Families are compared before they merge, which `==` on arrays cannot do."""

    def options(self) -> tuple[Any, ...]:
        """What the constructor needs."""
        return tuple(getattr(self, field.name) for field in fields(self))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and all(
            np.array_equal(ours, theirs, equal_nan=True)
            for ours, theirs in zip(self.options(), other.options(), strict=True)
        )

    def __hash__(self) -> int:
        return hash(tuple(map(np.shape, self.options())))
