"""Rows for a model that exists, typed as its own were."""

from collections.abc import Sequence

from plainbayes.columns.frame import Frame
from plainbayes.errors import DataError
from plainbayes.files.batches import Batch, Typing
from plainbayes.files.cells import OpenFile
from plainbayes.files.finding import Opener, column_in, find_columns
from plainbayes.files.flags import ReadOptions
from plainbayes.files.guessing import guess_kinds, heads
from plainbayes.files.kinds import NUMBER
from plainbayes.files.labels import LabelTyping
from plainbayes.files.names import Wanted, matched, usable
from plainbayes.files.notation import Notation
from plainbayes.files.remembered import kinds_of, known_levels, notes_of, reading_for
from plainbayes.files.rows import FileRows
from plainbayes.model.model import Model


class ModelRows(FileRows):
    """For a model that exists. With a `target`, rows come with labels like its classes."""

    def __init__(
        self, opener: Opener, reading: ReadOptions, model: Model, target: str | None,
        keep: Sequence[str] = (), weight: str | None = None,
    ) -> None:  # fmt: skip
        schema, notes = model.schema, notes_of(model)
        self._reading, self._model = reading_for(model, reading), model
        self.keep = [*map(usable, keep)]
        self.target, self.weight, self.n_classes = target, weight, max(len(model.classes), 1)
        self._kinds, self._known = kinds_of(model), known_levels(model)
        self._kinds |= {weight: NUMBER} if weight else {}
        self._needed = [*self._kinds, *([] if target is None else [target])]
        every, used = [*map(str, schema.names)], [*map(str, schema.used)]
        order = notes.get("columns", [])
        label = str(model.target) if target is None else target
        wanted = Wanted(
            self._needed,
            [order, [n for n in order if n != str(model.target)], every, used, [*every, label]],
            not notes.get("header", not isinstance(schema.names, range)),
            used[0] if schema.is_one_text else None,
            target,
        )
        sources = opener(wanted)
        first = sources[0]()
        super().__init__([lambda: first, *sources[1:]], self._typing)
        self._label: LabelTyping | None = None
        self._waiting = list(matched(map(str, schema.waiting), first.columns, first.name))
        self._typing(first)  # so that a missing column is reported before any work
        if target is not None and model.classes:
            self._label = LabelTyping.of_classes(target, model.classes, self._reading)
        elif target is not None:
            head = next(heads(self.sources, self._typing, [target], target), None)
            self._label = (head and LabelTyping.guess(head[target], self._reading, True)) or None
        if target is not None and self._waiting:  # these rows may give them their first values
            samples = heads(self.sources, self._typing, self._waiting, target)
            self._kinds |= guess_kinds(self._waiting, samples, self._reading, first.declares_types)

    def frame(self, batch: Batch) -> Frame:
        # A file names the column 0 as "0".
        frame, names = super().frame(batch), {str(n): n for n in self._model.schema.names}
        return frame.select(range(len(frame.names)), [names.get(str(n), n) for n in frame.names])

    def _typing(self, opened: OpenFile) -> Typing:
        schema, needed = self._model.schema, self._needed
        others = [name for name in opened.columns if name not in (self.target, *opened.extras)]
        alone = schema.from_documents and len(others) == 1  # whatever it is called
        if alone:
            needed = needed[1:]
        if not opened.has_header and opened.columns[0] == "unknown_1":
            raise DataError(
                f"{opened.name} has {len(opened.columns)} column(s) and no header that names the "
                f"model's, which has {len(schema.names)} besides the label."
            )
        if not opened.has_header and self._reading.header is None:
            opened.remarks.append(f"Read {opened.name} as having no header, like the model's rows.")
        if self.target and self.target not in opened.columns:
            column_in(opened, self.target, "label column")
        names = find_columns(opened, needed, self._waiting, "which the model needs")
        names |= {str(schema.used[0]): others[0]} if alone else {}
        names |= {name: column_in(opened, name, "column to keep") for name in self.keep}
        remembered = notes_of(self._model).get("notation", {})
        notation = Notation(self._reading, opened.separator, remembered)
        return Typing(self._kinds, names, notation, self._label, self._known, self.keep)
