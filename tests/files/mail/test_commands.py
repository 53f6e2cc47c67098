import json
from pathlib import Path

import pytest
from mailed import message, messages, save_box, save_files, save_maildir
from numpy.testing import assert_allclose

import plainbayes as pb

NEW = message("free lunch prize", number=9) + b"From now on\n"


@pytest.fixture(autouse=True)
def trained(in_a_scratch_folder, train, save):
    save_box("ham.mbox", messages("ham")), save_box("spam.mbox", messages("spam"))
    save(NEW, "Downloads/new.eml")
    train("ham.mbox", "spam.mbox")


def test_each_message_gets_one_verdict(predict, run):
    chances = pb.load("m").predict_proba([pb.read_mail(NEW)])
    for table in (predict("-", stdin=NEW), predict("Downloads/new.eml"), predict("Downloads")):
        assert_allclose(table.select("p_ham", "p_spam"), chances)
    assert_allclose(pb.load("m").predict_proba(pb.scan("Downloads")), chances)
    for name in ("Downloads/new.eml", "-"):
        explained = json.loads(run("explain", "m", name, "--json", stdin=NEW).out)
        assert_allclose(explained["posterior"], chances[0])
    assert "one mail message in ham.mbox" in run("explain", "m", "ham.mbox").err
    kept = predict("spam.mbox", "--keep", "file", "--keep", "message_id", "--keep", "subject")
    assert kept.row(0)[:4] == ("spam.mbox, message 1", "<0@example.org>", "cheap pills now", "spam")


def test_a_sender_cannot_make_two_messages_of_one(predict):
    forged = 2 * (b"From ann@example.org Mon Mar  4 10:00:00 2024\n" + NEW)
    assert predict("-", stdin=forged).height == 2
    assert predict("-", "--format", "eml", stdin=forged).height == 1


def test_odd_messages_stop_nothing(predict):
    odd = [b"", b"\0\xff" * 99, b"no header\nat all\n", b"\x1f\x8b not gzip", NEW[:30]]
    save_files("odd", odd)
    assert predict("odd").height == len(odd)
    assert [predict("-", stdin=content).height for content in odd[:3]] == [0, 1, 1]


def test_a_table_of_the_same_columns_is_still_a_table(predict):
    assert predict("-", stdin=b"headers,text\na,b\nc,d\n").height == 2


def test_what_is_learned_from_one_store_is_forgotten_from_another(run):
    before = pb.load("m").describe()
    save_box("Junk", [b"Status: RO\n" + NEW]), save_maildir("Maildir", [b"X-Spam: yes\n" + NEW])
    for stored in ("Junk", "Maildir", "Downloads/new.eml"):
        assert "now holds 9" in run("learn", "m", "-", "--label", "spam", stdin=NEW).err
        assert run("forget", "m", stored, "--label", "ham").status == 2
        assert "now holds 8" in run("forget", "m", stored, "--label", "spam").err
    assert pb.load("m").describe() == before


def test_where_a_message_happens_to_lie_founds_no_class(run, save):
    for name in ("-", "Downloads/new.eml", save(NEW, "new.eml")):
        assert "Pass --label" in run("learn", "m", name, stdin=NEW).err
    assert "Learned 1 row" in run("learn", "m", save(NEW, "Spam/new.eml")).err
    assert pb.load("m").class_count_.tolist() == [4, 5]


def test_a_label_serves_for_any_rows(run, train, save, predict):
    train(save("text,y\nfree cash now,1\nsee you at lunch,0\n"), "--target", "y", output="sms")
    for lines in (b"win a prize\nwin cash\n", b"text\nwin a prize\nwin cash\n"):
        assert "Learned 2 rows" in run("learn", "sms", "-", "--label", "1", stdin=lines).err
    assert "whatever its y" in run("learn", "sms", "data.csv", "--label", "0").err
    assert pb.load("sms").class_count_.tolist() == [3, 5]
    chances = pb.load("sms").predict_proba(["free lunch prize Hello free lunch prize now"])
    assert_allclose(predict("Downloads", model="sms").select("p_0", "p_1"), chances)


def test_the_other_commands_take_mail(run):
    both = ("ham.mbox", "spam.mbox")
    assert json.loads(run("evaluate", "m", *both, "--json").out)["accuracy"] == 1
    assert run("crossval", *both, "--classic", "--folds", 2).status == 0
    assert run("report", "m", *both).status == 0
    assert "would overwrite" in run("predict", "m", *both, "-o", "spam.mbox", "--force").err
    assert Path("spam.mbox").read_bytes().startswith(b"From ")


def test_a_filter_may_begin_with_one_message(run, predict):
    assert "Pass --label" in run("learn", "new", "-", stdin=NEW).err
    assert run("learn", "new", "-", "--label", "spam", stdin=NEW).status == 0
    assert run("learn", "new", "ham.mbox").status == 0
    assert run("learn", "new", "spam.mbox").status == 0
    assert predict("spam.mbox", "ham.mbox", model="new")["prediction"].to_list() == (
        ["spam"] * 4 + ["ham"] * 4
    )
    assert "now holds 8" in run("forget", "new", "Downloads", "--label", "spam").err


def test_a_table_among_odd_messages_is_left_out_with_a_notice(run, save):
    save("no header", "odd/1"), save("x,y\n", "odd/2.csv")
    assert "Left out 1 of the files" in run("predict", "m", "odd").err
