"""The values that a query works out on the way."""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property

import numpy as np
from sqlglot import exp

from plainbayes.base.arrays import Array, Floats
from plainbayes.errors import ExportError
from plainbayes.sql.engines.engine import ASCII_LOWER, ROW, Engine, Step
from plainbayes.sql.syntax import Sql, name, total
from plainbayes.sql.templates import names_read

Let = Callable[[str, Sql], Sql]
BAR = "¦"  # parts the entries of a list that is kept in one string
_WRITTEN = (exp.Var, exp.Column, exp.Literal)
_SPACES = [code for code in range(0x3001) if chr(code).isspace()]


class Query:
    """`let` names a value, and puts it in the first step that has all that it needs."""

    def __init__(self, engine: Engine, names: Mapping[Hashable, str], n_classes: int) -> None:
        self.engine, self.sql, self.names = engine, engine.sql, names
        self.scores: list[list[Sql]] = [[] for _ in range(n_classes)]  # each class's terms
        self.zeros: list[list[Sql]] = [[] for _ in range(n_classes)]  # its factors of zero
        # If contributions are wanted: each column's part in each class's terms.
        self.credits: dict[Hashable, list[list[Sql]]] | None = None
        self._added: list[dict[str, Sql]] = []
        self._made: dict[str, int] = {}  # each value's step
        self._last_read: dict[str, int] = {}
        self._named: dict[object, Sql] = {}  # values, by their text if they are written already
        self._spent: dict[str, int] = {}

    def let(self, role: str, value: Sql) -> Sql:
        """A name for a value, so that it is worked out once."""
        text = (type(value), value.name) if isinstance(value, _WRITTEN) else object()
        if text in self._named:
            return self._named[text]
        needs = self._needs(value)
        step = 1 + max((self._made[key] for key in needs), default=-1)
        for key in needs:
            self._last_read[key] = max(self._last_read[key], step)
        if step == len(self._added):
            self._added.append({})
        key = f"_pb_{role}_{len(self._made) + 1}"
        self._added[step][key] = value
        self._made[key] = self._last_read[key] = step
        return self._named.setdefault(text, exp.Var(this=key, reads={key}))

    @contextmanager
    def crediting(self, columns: Collection[Hashable]) -> Iterator[None]:
        """If contributions are wanted, these columns share the terms that are added meanwhile."""
        if self.credits is None or not columns:
            yield
            return
        sums = [(terms, len(terms)) for terms in (*self.scores, *self.zeros)]
        yield
        for at, (terms, before) in enumerate(sums):
            if terms[before:]:
                terms[before:] = [x := self.let("term", total(terms[before:]))]
                if at >= len(self.scores):
                    x = self.sql("CASE WHEN x > 1e-9 THEN never ELSE 0 END", x=x, never=-np.inf)
                elif len(columns) > 1:
                    x = self.sql("x * share", x=x, share=1 / len(columns))
                for column in columns:
                    self.credits[column][at % len(self.scores)].append(x)

    def seldom(self, build: Callable[[Let], Sql]) -> Sql:
        """A value with steps of its own. An engine that works by rows takes them only if needed."""
        steps: list[Step] = []

        def let(role: str, value: Sql) -> Sql:
            key = f"_pb_own_{role}_{len(steps)}"
            steps.append(Step([name for step in steps for name in step.added], {key: value}))
            return exp.Var(this=key)

        if not self.engine.fence:
            return build(self.let)
        return exp.Subquery(this=self.engine.chain(steps, [build(let)]))

    def steps(self, results: Sequence[Sql]) -> list[Step]:
        """The steps that lead to these results."""
        last_read = self._last_read | {k: len(self._added) for r in results for k in self._needs(r)}
        steps = [
            Step([key for key, made in self._made.items() if made < i < last_read[key]], added)
            for i, added in enumerate(self._added)
        ]
        self.check_width(max(len(kept) + len(added) for kept, added in steps))
        return steps

    def check_width(self, width: int) -> None:
        """Raises ExportError if one SELECT cannot have this many columns."""
        self._check(width, self.engine.most_columns, "values at once")

    def spend(self, terms: int = 0, constants: int = 0, levels: int = 0) -> None:
        """Count what is about to be written. Raises ExportError once the query is too large."""
        for what, more, most in (
            ("terms in its sums", terms, self.engine.most_terms),
            ("numbers", constants, self.engine.most_constants),
            ("categories and words", levels, self.engine.most_levels),
        ):
            self._spent[what] = self._spent.get(what, 0) + more
            self._check(self._spent[what], most, what)

    def column(self, column: Hashable) -> Sql:
        """As the table has it."""
        # Qualified, or SQLite would take a name that the table lacks for a string.
        source = exp.Column(this=name(self.names[column]), table=exp.to_identifier(ROW))
        return self.let("column", source)

    def refusal(self, column: Hashable, value: Sql, problem: str) -> Sql:
        """Stops the query at a value that `predict` too would refuse."""
        message = self.sql(
            "opening || CAST(x AS TEXT) || closing",
            opening=f"Column {self.names[column]}: ", x=value, closing=f" {problem}",
        )  # fmt: skip
        return self.engine.fail(message)

    def trimmed(self, x: Sql) -> Sql:
        """Any value as text, stripped as Python strips."""
        return self.sql(
            "TRIM(x, spaces)", x=self.sql(self.engine.as_text, x=x), spaces=self._spaces
        )

    def is_among(self, x: Sql, texts: Iterable[str], any_case: bool = False) -> Sql:
        """Whether a text is one of a few. DuckDB would plan a join for each IN."""
        if any_case:  # only DuckDB's LOWER goes beyond ASCII
            texts = {
                case(t).translate(ASCII_LOWER)
                for t in texts
                for case in (str.lower, str.upper, str.title)
            }
        listed = self.let("marks", self.engine.text(BAR.join(["", *sorted(texts), ""])))
        sought = self.sql("LOWER(x)", x=x) if any_case else x
        return self.sql("STRPOS(listed, bar || x || bar) > 0", listed=listed, x=sought, bar=BAR)

    @cached_property
    def _spaces(self) -> Sql:
        return self.let("spaces", self.sql(" || ".join(f"CHR({code})" for code in _SPACES)))

    def bin(self, x: Sql, cuts: Floats) -> Sql:
        """1 + how many cuts lie below a number; one past the last bin if it is missing."""
        self.spend(constants=10 * len(cuts))  # a cut is a branch, which costs more than a number
        code = self.sql(
            "CASE WHEN x IS NULL THEN missing ELSE found END",
            x=x, missing=len(cuts) + 2, found=self.engine.bin(x, cuts) if len(cuts) else 1,
        )  # fmt: skip
        return self.let("code", code)

    def pick(self, values: Array, position: Sql) -> Sql:
        """One of these values."""
        self.spend(constants=len(values))
        return self.engine.pick(np.asarray(values), position)

    def _needs(self, value: Sql) -> set[str]:
        return self._made.keys() & names_read([value])

    def _check(self, count: int, most: int, what: str) -> None:
        if count > most:
            raise ExportError(
                f"The model is too large for {self.engine.title}: the query would have {count:,} "
                f"{what} or more, and the limit is {most:,}. Fit it with fewer columns or "
                "classes, or score with plainbayes predict."
            )
