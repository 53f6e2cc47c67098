"""Which of a header's fields are evidence, and what they say."""

import re
from functools import lru_cache

from plainbayes.files.mail.mime import Fields, field_text, first_field

# A filter's verdict would be learned as the class itself, and a client's marks change between
# learning a message and forgetting it. Both invent names, nearly all of which begin with "X-".
# So of those, only the ones that senders are known to write are kept.
_OF_SENDERS = re.compile(
    r"x-(mailer|mailer-version|newsreader|mimeole|priority|msmail-priority|accept-language"
    r"|originating-ip|originating-email|sender|url|php-originating-script|php-script|antiabuse"
    r"|complaints-to|report-abuse|campaign|campaign-?id|auto-response-suppress)"
)
_ADDED_LATER = re.compile(
    r"x-.*|old-.*|.*(spam|junk|virus|filter|scan|score|verdict).*"
    r"|status|lines|keywords|delivery-date|delivered-to|envelope-to|msip_labels"
)
# These tell how the words were packed, which a sender can change at will. The subject is apart.
_NO_EVIDENCE = re.compile(r"content-.*|mime-version|subject")
# Beside a List-Id they only repeat the list's name, which would then count many times over.
_OF_LISTS = re.compile(r"list-(?!id$).*|errors-to")
# No later message will have the same time, or the same signature.
_TIME = re.compile(r" ?(?:\w{3}, ?)?\d\d? \w{3} \d{2,4} \d\d?:\d\d(?::\d\d)?", re.ASCII)
_SIGNED = ("dkim-signature", "arc-seal", "arc-message-signature", "autocrypt")
_SIGNATURE = re.compile(r"\b(?:bh?|t|x|keydata)=[^;]*")
_VERDICT = r"(?:(?:possible|probable|suspected|likely) )?(?:spam|junk|phishing|bulk|unsure)"
_SUBJECT_TAGS = re.compile(
    rf"(?:(?:[\[{{(]|\*++) ?{_VERDICT}[\d\s.:?=/()%-]{{0,20}}?(?:[\]}})]|\*++):? ?|{_VERDICT}: ?)+",
    re.I,
)


def subject_text(fields: Fields, charset: str) -> str:
    """Without a filter's tag.

    >>> subject_text([("subject", "***SPAM*** [Spam 7.1] [users] Spam filters")], "")
    '[users] Spam filters'
    """
    subject = field_text(first_field(fields, "subject"), charset)
    return subject[tags.end() :] if (tags := _SUBJECT_TAGS.match(subject)) else subject


def header_lines(fields: Fields, charset: str) -> list[str]:
    """A line for each field that is evidence."""
    lines, is_of_list = [], bool(first_field(fields, "list-id"))
    for name, value in fields:
        if _is_evidence(name, is_of_list):
            text = field_text(value, charset)
            if name in ("received", "date", "resent-date"):
                route, mark, time = text.rpartition(";")
                text = (route + mark + _TIME.sub("", time)).strip()
            elif name in _SIGNED:
                text = _SIGNATURE.sub("", text)
            lines.append(f"{name}: {text}")
    return lines


@lru_cache(1024)
def _is_evidence(name: str, is_of_list: bool) -> bool:
    if is_of_list and _OF_LISTS.fullmatch(name):
        return False
    is_unwanted = _ADDED_LATER.fullmatch(name) or _NO_EVIDENCE.fullmatch(name)
    return not is_unwanted or bool(_OF_SENDERS.fullmatch(name))
