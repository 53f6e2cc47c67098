"""How each column of strings is best cut into tokens."""

from plainbayes.families.tags import Tags
from plainbayes.families.text import Text
from plainbayes.tuned.text_family import TunedTags, TunedText


def draft_of(family: Text) -> TunedText:
    """The tuned family for a plain one, before it has any weights."""
    if isinstance(family, TunedText):
        return family
    if isinstance(family, Tags):
        return TunedTags(separator=family.separator or "|")
    if family == Text():
        return TunedText(disguises=True, simplified=True)
    # The user's choice of tokens holds.
    return TunedText(
        family.ngrams, punctuation=family.punctuation, chars=family.chars,
        disguises=True, simplified=True,
    )  # fmt: skip
