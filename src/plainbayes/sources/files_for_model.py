"""Files for a model that exists, whose columns are found and typed as its own were."""

from collections.abc import Sequence

import polars as pl

from plainbayes.errors import DataError, SettingError
from plainbayes.files.cells import LABEL, OpenFile, Wanted, matched, usable
from plainbayes.files.flags import ReadOptions
from plainbayes.files.streams import Input
from plainbayes.model.model import Model
from plainbayes.sources.cell_typing import Kinds, LabelTyping, Typing, guess_kinds
from plainbayes.sources.file_source import NOTES, FileSource
from plainbayes.sources.finding_columns import column_in, find_columns
from plainbayes.sources.source import Roles
from plainbayes.values.column import Column
from plainbayes.values.frame import Frame
from plainbayes.values.notation import NUMBER
from plainbayes.values.readers import read_column


class FilesForModel(FileSource):
    """With `roles`, rows come with labels like the model's classes. `keep` is copied out.

    `costs` are columns that a loss names. They come with the model's.
    """

    def __init__(
        self, inputs: Sequence[Input], options: ReadOptions, model: Model, roles: Roles | None,
        keep: Sequence[str] = (), costs: Sequence[str] = (),
    ) -> None:  # fmt: skip
        schema, self._schema, self.keep = model.schema, model.schema, [*map(usable, keep)]
        own_target = LABEL if model.target is None else str(model.target)
        target = roles and (roles.target or own_target)
        weight = roles and roles.weight
        self._kinds: Kinds = {str(name): schema.kind(name) for name in schema.used}
        self._kinds |= {weight: NUMBER} if weight else {}
        self._needed = [*self._kinds, *([target] if target else [])]
        self._beside = [name for name in (weight, *costs) if name and name not in schema.used]
        self._costs = [name for name in costs if name not in self._kinds]
        self._kinds |= dict.fromkeys(self._costs, NUMBER)
        notes = model.notes.get(NOTES, {})
        every, used, order = (
            [*map(str, schema.names)],
            [*map(str, schema.used)],
            notes.get("columns", []),
        )
        layouts = [order, [n for n in order if n != own_target], every, used]
        wanted = Wanted(
            self._needed,
            [*layouts, [*every, target or own_target]],
            not notes.get("header", not isinstance(schema.names, range)),
            used[0] if schema.is_one_text else None,
            target,
            [str(label).casefold() for label in model.classes],
        )
        super().__init__(inputs, options, wanted, schema.notation)
        if roles and roles.target is None and model.target is None and not self.first.label:
            raise SettingError(
                "The model's labels had no name. Say which column holds them with --target."
            )
        self.roles, self._label = Roles(target, weight), None
        self._waiting = list(matched(map(str, schema.waiting), self.first.columns, self.first.name))
        self._typing(self.first)  # so that a missing column is reported before any work
        if target and model.classes:
            self._label = LabelTyping.of_classes(target, model.classes, self._notation)
        elif target:
            head = next(self._heads([target]), {target: pl.Series(target, dtype=pl.String)})
            self._label = LabelTyping.guess(head[target], self._notation, trusted=True)
        if target and self._waiting:  # these rows may give them their first values
            heads, declared = self._heads(self._waiting), self.first.declares_types
            self._kinds |= guess_kinds(self._waiting, heads, self._notation, declared)

    def _frame(self, table: pl.DataFrame) -> Frame:
        """Under the model's names, since a file calls the column 0 "0"."""
        frame, own = super()._frame(table), {str(name): name for name in self._schema.names}
        if self._notation.missing != self._schema.notation.missing:
            frame = frame.mapped(self._without_marks, frame.n_rows)
        return frame.select(range(len(frame.names)), [own.get(str(n), n) for n in frame.names])

    def _without_marks(self, column: Column) -> Column:
        """These files have ways to write that there is no value which the model does not know."""
        if (kind := self._kinds[str(column.name)]) is None:
            return column
        return read_column(column, kind, self._notation)

    def _typing(self, opened: OpenFile) -> Typing:
        schema, needed, target = self._schema, self._needed, self.roles.target
        others = [
            name for name in opened.columns if name not in (target, *opened.extras, *self._beside)
        ]
        alone = schema.from_documents and len(others) == 1  # whatever it is called
        if alone:
            needed = needed[1:]
        if not opened.has_header and opened.columns[0] == "unknown_1":
            raise DataError(
                f"{opened.name} has {len(opened.columns)} column(s) and no header that names the "
                f"model's, which has {len(schema.names)} besides the label."
            )
        if not opened.has_header and self.options.header is None:
            opened.remarks.append(f"Read {opened.name} as having no header, like the model's rows.")
        if target and target not in opened.columns:
            column_in(opened, target, "label column")
        names = find_columns(opened, needed, self._waiting, "which the model needs")
        names |= find_columns(opened, self._costs, [], "which the loss names as a cost")
        names |= {str(schema.used[0]): others[0]} if alone else {}
        names |= {name: column_in(opened, name, "column to keep") for name in self.keep}
        dialect = self._dialect(opened, self._notation)
        return Typing(self._kinds, names, dialect, self._label, self.keep, weight=opened.weight)
