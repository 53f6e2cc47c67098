"""Small invented messages, and the ways that mail is stored."""

import mailbox
from pathlib import Path

WORDS = {
    "ham": ["lunch at noon", "minutes of the meeting", "the patch is ready", "see you on Friday"],
    "spam": ["cheap pills now", "claim your free prize", "free cash offer", "you have won cash"],
}


def message(words, sender="ann@example.org", number=0):
    head = f"From: {sender}\nTo: bob@example.org\nMessage-ID: <{number}@example.org>\n"
    return f"{head}Subject: {words}\n\nHello,\n{words}.\n".encode()


def messages(label, count=4):
    sender = {"ham": "ann@example.org", "spam": "deals@shop.example"}[label]
    return [message(WORDS[label][n % 4], sender, n) for n in range(count)]


def save_files(folder, contents, suffix=".eml"):
    Path(folder).mkdir(parents=True, exist_ok=True)
    for number, content in enumerate(contents):
        Path(folder, f"{number:03}{suffix}").write_bytes(content)


def save_box(path, contents, kind=mailbox.mbox):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    box = kind(path)
    for content in contents:
        box.add(content)
    box.close()


def save_maildir(path, contents):
    save_box(path, contents, mailbox.Maildir)
