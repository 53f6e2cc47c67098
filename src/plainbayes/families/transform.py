"""Which numbers a family takes and what it does to them, in a form that SQL can follow too."""

import ast
from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from plainbayes.base.arrays import Floats, frozen
from plainbayes.compiling import lean_kernel
from plainbayes.errors import SettingError
from plainbayes.values.frame import LARGEST, Names, refuse_cells, refuse_huge

_OPERATIONS: dict[Any, np.ufunc] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    "ln": np.log,
    "exp": np.exp,
    "sqrt": np.sqrt,
    "abs": np.absolute,
}


class Allowed(NamedTuple):
    """The values that a column may hold, and what is said of any other."""

    least: float
    most: float
    problem: str = ""

    def refuse_others(self, tile: Floats, names: Names, first_row: int) -> None:
        """Raise CellError for a value out of range. A missing one passes."""
        if _any_outside(frozen(tile.ravel()), self.least, min(self.most, LARGEST)):
            refuse_huge(tile, names, first_row)
            outside = (tile < self.least) | (tile > self.most)
            refuse_cells(outside, tile, names, first_row, self.problem)


@lean_kernel
def _any_outside(values: Floats, least: float, most: float) -> bool:
    n_outside = 0
    for i in range(len(values)):
        n_outside += (values[i] < least) | (values[i] > most)
    return n_outside > 0


ANY_NUMBER = Allowed(-LARGEST, LARGEST)


class Transform(NamedTuple):
    """Two formulas in x, of numbers, + - * / **, ln, exp, sqrt and abs."""

    formula: str = "x"
    inverse: str = "x"  # by which the report's axis shows the column's own values

    @property
    def problem(self) -> str:
        """What is said of a value for which the formula gives no finite number."""
        return f"is out of range for {self.formula}."


def evaluated(formula: str, x: Any, apply: Callable[..., Any] = np.ufunc.__call__) -> Any:
    """A formula's value. `apply(operation, *operands)` takes each step.

    >>> evaluated("ln(x / (1 - x))", np.array([0.5, 0.9])).round(3)
    array([0.   , 2.197])
    """
    with np.errstate(all="ignore"):
        return _value(x, apply, _parsed(formula))


@cache
def _parsed(formula: str) -> ast.expr:
    return ast.parse(formula, mode="eval").body


def _value(x: Any, apply: Callable[..., Any], node: ast.expr) -> Any:
    value = partial(_value, x, apply)
    match node:
        case ast.Name("x"):
            return x
        case ast.Constant(int(number) | float(number)):
            return float(number)
        case ast.BinOp(left, operator, right) if type(operator) in _OPERATIONS:
            return apply(_OPERATIONS[type(operator)], value(left), value(right))
        case ast.UnaryOp(ast.USub(), operand):
            return apply(_OPERATIONS[ast.USub], value(operand))
        case ast.Call(ast.Name(function), [operand], []) if function in _OPERATIONS:
            return apply(_OPERATIONS[function], value(operand))
    raise SettingError(f"A transform cannot hold {ast.unparse(node)!r}. {Transform.__doc__}")
