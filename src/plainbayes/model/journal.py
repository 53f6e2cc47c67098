"""The journal: changes written after the end of a model file's archive, one a line.

Being in the same file, it has the model's permissions, is copied with it, and vanishes in the very
rename that replaces it. A line holds counts and no rows, so it tells a reader only what comparing
the model before and after would.
"""

import base64
import json
import zlib
from typing import Any, NamedTuple

import numpy as np

from plainbayes.columns.labels import as_label, sorted_classes
from plainbayes.model.model import Model
from plainbayes.model.part import Part
from plainbayes.storage import ARRAY_TYPES, require
from plainbayes.tallies.tally import checked

_ARCHIVE_END, _END_SIZE = b"PK\x05\x06", 22  # zip's last record; JSON cannot hold these bytes


class Change(NamedTuple):
    """Rows to add or to subtract, counted in a model that began as `blank()`."""

    counts: Model
    forgets: bool = False

    def apply(self, model: Model, check_only: bool = False) -> None:
        """Make the whole change, or raise and make none of it."""
        (model.subtract if self.forgets else model.add)(self.counts, check_only)

    def line(self) -> bytes:
        """A checksum, a space, JSON and a line end. The counts must have the model's schema."""
        record = {
            "forgets": self.forgets,
            "classes": self.counts.classes,
            "class_weights": self.counts.class_weights,
            "tallies": [part.tally.content() for part in self.counts.parts],
        }
        text = json.dumps(record, default=_pack, separators=(",", ":")).encode()
        return b"%08x %b\n" % (zlib.crc32(text), text)


def start(data: bytes) -> int:
    """Where the journal begins in a model file's bytes."""
    last = data.rfind(_ARCHIVE_END)
    # The record's own numbers could spell its signature again.
    return data.find(_ARCHIVE_END, max(last - _END_SIZE + 4, 0)) + _END_SIZE


def replay(lines: bytes, model: Model) -> int:
    """Make each change. Returns the number of bytes used, which leaves out a torn last line.

    A line is synced before the next is begun, so only the last can have been cut short by a crash,
    and that one was never reported done.
    """
    used = 0
    for line in lines.split(b"\n")[:-1]:
        end, text = used + len(line) + 1, line[9:]
        if line[:9] != b"%08x " % zlib.crc32(text):
            # After a power cut, blocks that never reached the disk read as zeros.
            require(end == len(lines) and b"\0" in line, "journal")
            break
        _change(json.loads(text, object_hook=_unpack), model).apply(model)
        used = end
    return used


def _change(record: dict[str, Any], model: Model) -> Change:
    classes = [as_label(label) for label in record["classes"]]
    require(classes == sorted_classes(classes), "classes")
    counts = model.blank()
    tallies = zip(model.schema.groups, record["tallies"], strict=True)
    parts = [Part.loaded(group, len(classes), tally) for group, tally in tallies]
    counts.fill(classes, checked(record["class_weights"], (len(classes),), np.float64), parts)
    return Change(counts, bool(record["forgets"]))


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
