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


# It gave the reason for each column's family in the words that the user saw.
_REASONS = {
    "as given": "given",
    "no values yet": "empty",
    "an identifier: no value repeats": "identifier",
    "true or false": "booleans",
    "token lists": "tokens",
    "a sparse matrix": "sparse",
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
        "reasons": [[name, _REASONS.get(reason, reason)] for name, reason in saved["reasons"]],
        **_notation(saved),
        "families": _choice(saved["families"]),
        "parts": [part | {"family": _family(part["family"])} for part in saved["parts"]],
    }


def _notation(saved: Content) -> Content:
    """Format 1 knew how values were written only if they came from files, and kept it in a note."""
    notes = dict(saved["notes"])
    files = notes.get("files", {})
    noted, reasons, kinds = files.get("kinds", {}), saved["reasons"], []
    families = {
        str(name): family
        for part in saved["parts"]
        if not isinstance(part["columns"], int)
        for name, family in zip(part["columns"], _column_families(part), strict=False)
    }
    for name, reason in reasons:
        family, kind = families.get(str(name)), noted.get(str(name), [""])
        if family == "Categorical":
            is_boolean = reason == "true or false" or kind[0] == "boolean"
            level = "numeral" if kind[0] == "numeral" else "level"
            kinds.append([name, "boolean" if is_boolean else level])
        elif family in ("Text", "TunedText") and not files:
            kinds.append([name, "verbatim"])  # it counted an empty document as a document
        elif kind[0] == "number" and kind[1]:
            kinds.append([name, *kind])
    if files:
        notes["files"] = {"columns": files["columns"], "header": files["header"]}
    habits = {"missing": files.get("missing", []), "label_case": files.get("label_case")}
    notation = {"kinds": kinds, **habits, **files.get("notation", {})}
    return {"notation": notation, "in_training": not files, "notes": notes}


def _column_families(part: Content) -> list[str]:
    name = part["family"]["class"]
    if name == "TunedColumns":
        return [kind.capitalize() for kind in part["family"]["options"]["kinds"]]
    return [name] * len(part["columns"])


def _choice(saved: Any) -> Any:
    """The user's `families` setting: nothing, a name, a family, or one of those for each column."""
    if isinstance(saved, list):
        return [[name, _choice(family)] for name, family in saved]
    return _family(saved) if isinstance(saved, dict) else saved


def _family(saved: Content) -> Content:
    name = saved["class"]
    identifier = _IDENTIFIERS.get(name, name.lower().replace("sklearn", "sklearn."))
    return {"identifier": identifier, "options": saved["options"]}
