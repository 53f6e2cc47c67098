import gzip
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from mailed import message, messages, save_box, save_files, save_maildir

import plainbayes as pb
from plainbayes.sources.source import Roles

HAM, SPAM = messages("ham"), messages("spam")
ENVELOPE = b"From ann@example.org Mon Mar  4 10:00:00 2024\n"
AWKWARD = message("Café") + b"From here on\n>From there\n\nFrom me to you\nNote: this\n\n\n"


def rows(*paths, **options):
    """Each row's texts, and then its label."""
    found = []
    for piece in (source := pb.scan(paths, **options).for_training(Roles())).first.pieces():
        found += piece.read().table.select("headers", "text", source.roles.target).rows()
    return found


def labels(*paths, **options):
    return [row[-1] for row in rows(*paths, **options)]


def expected(label, contents):
    return [(*pb.read_mail(content).values(), label) for content in contents]


@pytest.mark.parametrize("end", [b"\n", b"\r\n", b"\r"])
def test_a_message_is_the_same_row_however_it_is_stored(save, end):
    save_box("box", [AWKWARD, AWKWARD])
    save_maildir("Maildir", [AWKWARD])
    stored = {
        "a.eml": AWKWARD,
        "b.eml": b"\xef\xbb\xbf" + ENVELOPE + AWKWARD,
        "python.mbox": Path("box").read_bytes(),
        "unquoted.mbox": 2 * (ENVELOPE + AWKWARD),
        "quoted.mbox": 2 * (ENVELOPE + AWKWARD.replace(b"\n>From", b"\n>>From")),
        "thunderbird": 2 * (b"From \nX-Mozilla-Status: 0001\n" + AWKWARD),
    }
    for name, content in stored.items():
        save(content.replace(b"\n", end), f"all/{name}")
    save(gzip.compress(stored["python.mbox"]), "all/packed.mbox.gz")
    assert rows("all", "Maildir", label="x") == expected("x", [AWKWARD] * 13)


@given(st.integers(-700, 10), st.sampled_from([b"\n", b"\r\n"]))
def test_an_envelope_may_straddle_two_reads(save, shift, end):
    first = (ENVELOPE + HAM[0]).ljust((1 << 16) + shift, b"x") + b"\n"
    save((first + (ENVELOPE + SPAM[0]) * 9).replace(b"\n", end), "x.mbox")
    assert rows("x.mbox") == expected("x", [first] + [SPAM[0]] * 9)


@pytest.mark.parametrize(
    ("store", "suffix"),
    [
        (save_files, ""),
        (lambda path, contents: save_files(path, contents, ""), ""),
        (lambda path, contents: save_files(path, [ENVELOPE + c for c in contents], ".txt"), ""),
        (lambda path, contents: save_box(f"{path}/mbox", contents), ".mbox"),
        (save_box, ".mbox"),
        (save_box, ""),
        (save_maildir, ""),
    ],
)
def test_a_folder_or_a_box_names_its_class(store, suffix, save):
    store(f"mail/ham{suffix}", HAM), store(f"mail/spam{suffix}", SPAM)
    save("index", "mail/ham.msf"), save("About this mail", "mail/README")
    for paths in (["mail"], [f"mail/ham{suffix}", f"mail/spam{suffix}"]):
        assert sorted(rows(*paths)) == sorted(expected("ham", HAM) + expected("spam", SPAM))


def test_so_does_the_folder_of_a_file_that_is_named():
    save_files("ham", HAM), save_maildir("spam", SPAM)
    assert labels("ham/*.eml", "spam/new/*") == ["ham"] * 4 + ["spam"] * 4


def test_a_maildir_has_folders_of_its_own_and_much_that_is_not_mail(save):
    save_maildir("Inbox", HAM), save_maildir("Inbox/.Junk", SPAM)
    for name in ["tmp/1", "dovecot-uidlist", "subscriptions", ".Junk/maildirfolder", "cur/1:2,ST"]:
        save(HAM[0], f"Inbox/{name}")
    assert labels("Inbox") == ["Junk"] * 4 + ["Inbox"] * 4
    assert sorted(rows("Inbox", label="ham")) == sorted(expected("ham", HAM))
    assert labels("Inbox/.Junk") == labels("Inbox/.Junk/new") == ["Junk"] * 4


def test_a_message_that_was_moved_out_of_a_box_is_skipped(train):
    save_box("ham", [*HAM, b"X-Mozilla-Status: 0009\n" + SPAM[0]]), save_box("spam", SPAM)
    assert "Skipped 1 deleted row.\nLearned 8 rows" in train("ham", "spam").err


def test_a_box_may_be_empty_or_have_lost_its_start(save):
    save(b"", "ham.mbox"), save(b"of a message\n\n" + 2 * (ENVELOPE + SPAM[0]), "spam.mbox")
    assert rows("ham.mbox", "spam.mbox") == expected("spam", [b"of a message", SPAM[0], SPAM[0]])


def test_documents_that_begin_like_mail_stay_documents(save, read):
    for label in ("cars", "space"):
        save(f"From: ann\nSubject: {label}\n\nText", f"news/{label}/1")
    assert [*read(None, "news", None)] == ["text", "label"]
    save_files("mail/ham", HAM)
    assert read(None, "mail", None, format="documents")["text"][0] == HAM[0].decode()


def test_more_mail_than_is_kept_in_memory_is_read_again(small_pieces):
    many = messages("ham", 150)
    save_box("ham.mbox", many)
    assert rows("ham.mbox") == expected("ham", many)


def test_a_message_past_the_limit_is_cut_and_the_next_is_whole(monkeypatch, save):
    monkeypatch.setattr("plainbayes.limits.LONGEST_DOCUMENT", 1 << 20)
    save(ENVELOPE + HAM[0] + b"x" * (9 << 20) + b"\n" + ENVELOPE + SPAM[0], "x.mbox")
    (first, _), (second, _) = pb.scan("x.mbox").inputs[0].boxes[0].messages()
    assert len(first) < 4 << 20 and second == ENVELOPE + SPAM[0]
