"""What a tuned table observes: its columns' levels, and a fixed grid of bins and combinations."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from plainbayes.base.arrays import Floats, Ints
from plainbayes.tallies.key_counts import ColumnCounts, LevelCounts
from plainbayes.tallies.outer_products import OuterProducts
from plainbayes.tallies.tally import Changed, NotHeld, Tally


class GridCounts(Tally):
    """`cell_columns` and `group_columns` say which column a cell or a group of levels is about."""

    def __init__(
        self,
        cell_columns: Ints,
        group_columns: Ints,
        n_classes: int,
        products: OuterProducts | None,
    ) -> None:
        self.products = products  # of the numbers, if they are also seen together
        self.grid = ColumnCounts(max(len(cell_columns), 1), n_classes)
        self.levels = LevelCounts(max(len(group_columns), 1), n_classes)
        self._columns = {"levels": group_columns, "grid": cell_columns}

    @property
    def is_mostly_forgotten(self) -> bool:
        return self.levels.is_mostly_forgotten

    @property
    def n_levels(self) -> int:
        return self.levels.n_levels

    def add(self, other: Self, classes: Ints, columns: Ints) -> Changed:
        self.grid.add(other.grid, classes, np.arange(self.grid.n_columns))
        self.levels.add(other.levels, classes, np.arange(len(self.levels.cells.totals)))
        if self.products and other.products:
            self.products.add(other.products, classes, columns)
        return None

    def plan_subtraction(
        self, other: Self, classes: Ints, class_weights: Floats
    ) -> Callable[[], Changed]:
        steps = []
        for name, columns in self._columns.items():
            try:
                ours, theirs = getattr(self, name), getattr(other, name)
                steps.append(ours.plan_subtraction(theirs, classes, class_weights))
            except NotHeld as error:
                raise NotHeld(
                    None if error.column is None else int(columns[error.column])
                ) from None
        if self.products and other.products:
            steps.append(self.products.plan_subtraction(other.products, classes, class_weights))

        def subtract() -> None:
            for step in steps:
                step()

        return subtract

    def content(self) -> dict[str, Any]:
        products = {"products": self.products.content()} if self.products else {}
        return {"grid": self.grid.content(), "levels": self.levels.content(), **products}

    def load(self, content: dict[str, Any]) -> None:
        self.grid.load(content["grid"])
        self.levels.load(content["levels"])
        if self.products:
            self.products.load(content["products"])
