"""The journal: changes written after the end of a model file's archive, one a line.

Being in the same file, it has the model's permissions, is copied with it, and vanishes in the very
rename that replaces it. A line holds counts and sums, and no rows, so it tells a reader only what
comparing the model before and after would.
"""

import base64
import json
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np

from plainbayes.base.codec import require
from plainbayes.base.storage import ARRAY_TYPES
from plainbayes.model.adapting_model import AdaptingModel
from plainbayes.model.history import new_mark
from plainbayes.model.model import Model
from plainbayes.model.part import Part
from plainbayes.tallies.tally import checked
from plainbayes.values.labels import as_label, sorted_classes

_ARCHIVE_END, _END_SIZE = b"PK\x05\x06", 22  # zip's last record; JSON cannot hold these bytes


@dataclass(frozen=True)
class Change:
    """Rows to add or to subtract, counted in a model that began as `blank()`."""

    counts: Model
    forgets: bool = False
    lesson: dict[str, Any] | None = None  # what they do to the corrections of a model that adapts
    mark: int = field(default_factory=new_mark)

    def apply(self, model: Model, check_only: bool = False) -> None:
        """Make the whole change, or raise and make none of it."""
        if self.lesson is None or check_only:
            (model.subtract if self.forgets else model.add)(self.counts, check_only)
        else:
            require(isinstance(model, AdaptingModel), "lesson")
            cast(AdaptingModel, model).take(self.counts, self.lesson, self.forgets)
        if not check_only:
            model.history.record(self.mark)

    def line(self) -> bytes:
        """A checksum, a space, JSON and a line end. The counts must have the model's schema."""
        record = {
            "mark": self.mark,
            "forgets": self.forgets,
            "classes": self.counts.classes,
            "class_weights": self.counts.class_weights,
            "tallies": [part.tally.content() for part in self.counts.parts],
            **({} if self.lesson is None else {"lesson": self.lesson}),
        }
        text = json.dumps(record, default=_pack, separators=(",", ":")).encode()
        return b"%08x %b\n" % (zlib.crc32(text), text)


def start(data: bytes) -> int:
    """Where the journal begins in a model file's bytes."""
    last = data.rfind(_ARCHIVE_END)
    # The record's own numbers could spell its signature again.
    return data.find(_ARCHIVE_END, max(last - _END_SIZE + 4, 0)) + _END_SIZE


def replay(lines: bytes, model: Model) -> int:
    """Make each change. Returns the number of bytes used."""
    used = 0
    for record, size in records(lines):
        _change(record, model).apply(model)
        used += size
    return used


def records(lines: bytes) -> Iterator[tuple[dict[str, Any], int]]:
    """What each line holds, and its length. A torn last line is left out.

    A line is synced before the next is begun, so only the last can have been cut short by a crash,
    and that one was never reported done.
    """
    end = 0
    for line in lines.split(b"\n")[:-1]:
        end, checksum = end + len(line) + 1, zlib.crc32(text := line[9:])
        if line[:9] != b"%08x " % checksum:
            # After a power cut, blocks that never reached the disk read as zeros.
            require(end == len(lines) and b"\0" in line, "journal")
            break
        # Format 1 had no marks.
        yield {"mark": checksum} | json.loads(text, object_hook=_unpack), len(line) + 1


def _change(record: dict[str, Any], model: Model) -> Change:
    classes = [as_label(label) for label in record["classes"]]
    require(classes == sorted_classes(classes), "classes")
    counts = model.blank()
    tallies = zip(model.schema.groups, record["tallies"], strict=True)
    parts = [Part.loaded(group, len(classes), tally) for group, tally in tallies]
    counts.fill(classes, checked(record["class_weights"], (len(classes),), np.float64), parts)
    return Change(counts, bool(record["forgets"]), record.get("lesson"), int(record["mark"]))


def _pack(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    return {"$array": [value.dtype.str, value.shape, base64.b64encode(value.tobytes()).decode()]}


def _unpack(item: dict[str, Any]) -> Any:
    if "$array" not in item:
        return item
    dtype, shape, text = item["$array"]
    require(dtype in ARRAY_TYPES, "array type")
    return np.frombuffer(base64.b64decode(text), dtype).reshape(shape).copy()
