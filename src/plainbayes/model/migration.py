"""Turns what an earlier release saved, in a file or a pickle, into the present format."""

from typing import Any

from plainbayes.errors import ModelFileError

VERSION = 2
Content = dict[str, Any]

# Format 1 named each family by its class.
_IDENTIFIERS = {
    "TunedColumns": "tuned.table",
    "TunedText": "tuned.text",
    "TunedCounts": "tuned.counts",
}


def migrated(saved: Content) -> Content:
    """Content of any released format, in today's. `saved` itself is left as it was."""
    version = saved.get("format", 1)
    if version > VERSION:
        raise ModelFileError(
            f"The model was saved by a newer plainbayes (format {version}; this one reads up to "
            f"{VERSION}). Upgrade plainbayes to open it."
        )
    return _from_format_1(saved) if version == 1 else saved


def _from_format_1(saved: Content) -> Content:
    return saved | {
        "format": 2,
        "families": _choice(saved["families"]),
        "parts": [part | {"family": _family(part["family"])} for part in saved["parts"]],
    }


def _choice(saved: Any) -> Any:
    """The user's `families` setting: nothing, a name, a family, or one of those for each column."""
    if isinstance(saved, list):
        return [[name, _choice(family)] for name, family in saved]
    return _family(saved) if isinstance(saved, dict) else saved


def _family(saved: Content) -> Content:
    name = saved["class"]
    identifier = _IDENTIFIERS.get(name, name.lower().replace("sklearn", "sklearn."))
    return {"identifier": identifier, "options": saved["options"]}
