import base64
import email
import email.policy
from email.message import EmailMessage

import pytest
from hypothesis import given
from hypothesis import strategies as st

import plainbayes as pb
from plainbayes import limits

PLAIN = b"From: ann@example.org\nSubject: Lunch\n\nAt noon?\n"
texts = st.text(st.characters(categories=["L", "N", "P", "S"], include_characters=" \n"))


def body(head, content):
    return pb.read_mail(head.encode() + b"\n\n" + content)["text"]


def multipart(*parts, boundary="b"):
    lines = "".join(f"--{boundary}\n{part}\n" for part in parts)
    return f"Content-Type: multipart/mixed; boundary={boundary}\n\n{lines}--{boundary}--\n"


@given(
    st.lists(st.tuples(texts, st.sampled_from(["base64", "quoted-printable", "8bit"])), max_size=4),
    texts.map(lambda text: " ".join(text.split())),
    st.sampled_from([email.policy.default, email.policy.SMTP, email.policy.SMTPUTF8]),
)
def test_it_reads_what_the_standard_library_reads(parts, subject, policy):
    written = inner = EmailMessage()
    written["Subject"] = subject
    written.make_mixed()
    for number, (text, encoding) in enumerate(parts):
        leaf, deeper = EmailMessage(), EmailMessage()
        leaf.set_content(f"part{number} {text}", cte=encoding)
        deeper.make_mixed()
        deeper.attach(leaf)
        inner.attach(deeper)
        inner = deeper
    data = written.as_bytes(policy=policy)
    twin, row = email.message_from_bytes(data, policy=email.policy.default), pb.read_mail(data)
    shown = [part.get_content() for part in twin.walk() if part.get_content_type() == "text/plain"]
    assert row["text"].split() == " ".join([twin["Subject"], *shown]).split()


@pytest.mark.parametrize(
    ("declared", "written", "text"),
    [
        ("utf-8", "utf-8", "Grüße 你好"),
        ('"ISO-8859-1"', "cp1252", "“café” €5"),
        ("gb2312", "gbk", "代開發票"),
        ("big5", "big5", "免費"),
        ("ks_c_5601-1987", "cp949", "광고"),
        ("iso-2022-jp", "iso2022_jp", "無料です"),
        ("koi8-r", "koi8_r", "скидка"),
        ("windows-1250", "cp1250", "příliš"),
        ("utf-16", "utf-16", "wide"),
        ("us-ascii", "utf-8", "café"),
        ("DEFAULT_CHARSET", "cp1252", "café"),
        ("hex", "ascii", "abcd"),
        ("punycode", "ascii", "bcher-kva"),
    ],
)
def test_each_part_and_word_has_its_own_charset(declared, written, text):
    packed = base64.b64encode(text.encode(written))
    word = f"=?{declared.strip(chr(34))}?B?{packed.decode()}?="
    head = f"Subject: {word}\nContent-Type: text/plain;\n charset={declared}\n"
    row = pb.read_mail(head.encode() + b"Content-Transfer-Encoding: BASE64\n\n" + packed)
    assert row == {"headers": f"subject: {text}", "text": f"{text}\n{text}"}


def test_a_raw_subject_is_in_the_charset_of_the_body():
    data = "Subject: 发票\nContent-Type: text/plain; charset=gbk\n\n你好".encode("gbk")
    assert pb.read_mail(data)["text"] == "发票\n你好"


def test_a_character_may_be_split_between_encoded_words():
    data = b"Subject: =?utf-8?q?caf=C3?=\n =?utf-8?q?=A9?= noir\n\n"
    assert pb.read_mail(data)["text"] == "café noir"


@pytest.mark.parametrize(
    ("page", "words"),
    [
        ("<p>one</p><P>two<br>three<td>four", "one two three four"),
        ("V<b>ia</b>g<!-- <p> -->r<nonsense>a", "Viagra"),
        ("<style>p {x: 1}</style><SCRIPT>a < b</script>shown", "shown"),
        ("&lt;b&gt; &amp;amp; caf&eacute; &#70;&#x52;EE 1 < 2", "<b> &amp; café FREE 1 < 2"),
        (
            '<a title="a > b" href="http://x.example/?a=1&amp;b">go</a>',
            "go http://x.example/?a=1&b",
        ),
        ("<a href=http://x.example>http://x.example</a>", "http://x.example http://x.example"),
        ("before<a href='", "before"),
        ("&#" + "0" * 5000 + "65; &#" + "9" * 5000 + ";", "A \ufffd"),
    ],
    ids=range(8),
)
def test_html_gives_what_it_shows_and_where_it_links(page, words):
    assert body("Content-Type: text/html", page.encode()).split() == words.split()


def test_packing_the_words_another_way_changes_nothing():
    head = b"From: ann@example.org\nSubject: =?utf-8?b?THVuY2g=?=\nMIME-Version: 1.0\n"
    html = "Content-Type: text/html\n\n<html><body><p>At noon&#63;</p></body></html>"
    for rest in [
        "Content-Transfer-Encoding: base64\n\nQXQgbm9vbj8=\n",
        "Content-Transfer-Encoding: quoted-printable\n\nAt no=\non=3F\n",
        html,
        multipart("\nAt noon?", html).replace("mixed", "alternative"),
    ]:
        assert pb.read_mail(head + rest.encode()) == pb.read_mail(PLAIN)


@pytest.mark.parametrize(
    "added",
    [
        "X-Spam-Status: Yes, score=9.1\n\ttests=BAYES_99",
        "X-Bogosity: Spam",
        "X-Some-New-Filter: bad",
        "Spam-Stopper-Id: 7",
        "X-Gmail-Labels: Spam",
        "Status: RO",
        "X-Mozilla-Status: 0001",
        "Content-Length: 9\nLines: 1",
    ],
)
def test_what_was_added_after_delivery_is_no_evidence(added):
    assert pb.read_mail(added.encode() + b"\n" + PLAIN) == pb.read_mail(PLAIN)


@pytest.mark.parametrize("tag", ["[SPAM]", "*****SPAM*****", "{Spam?}", "[SPAM 7.5]", "SPAM:"])
def test_nor_is_a_tag_before_the_subject(tag):
    assert pb.read_mail(PLAIN.replace(b"Lunch", f"{tag} Lunch".encode())) == pb.read_mail(PLAIN)


def test_the_route_and_the_sender_are_evidence_but_not_the_time():
    head = (
        "Received: from a.example\n\tby b.example; Mon, 4 Mar 2024 10:00:01 +0100\n"
        "Date: 4 Mar 2024 10:00 -0500\nX-Mailer: Blaster 2\nFrom: =?utf-8?q?Zo=C3=AB?= <z@x>\n"
        "DKIM-Signature: d=a.example; b=AAAA\n BBBB\n"
    )
    assert pb.read_mail(head)["headers"].split("\n") == [
        "received: from a.example by b.example; +0100",
        "date: -0500",
        "x-mailer: Blaster 2",
        "from: Zoë <z@x>",
        "dkim-signature: d=a.example; ",
    ]


def test_a_mailing_list_is_named_once():
    leaving = "List-Unsubscribe: <mailto:beans-leave@example.org>\n"
    assert pb.read_mail(f"List-Id: <beans>\n{leaving}")["headers"] == "list-id: <beans>"
    assert pb.read_mail(leaving)["headers"] == leaving.lower().strip()


def test_attachments_count_by_type_and_name():
    row = pb.read_mail(
        multipart(
            "\nSee these.",
            'Content-Type: application/zip; name="=?utf-8?b?5Y+R56WoLnppcA==?="\n\nsecret',
            "Content-Disposition: attachment; filename*0*=utf-8''%C3%A9; filename*1=.txt\n\nsecret",
            "Content-Type: message/rfc822\n\nSubject: Old\n\nForwarded.",
        )
    )
    assert row["text"] == "See these.\nForwarded."
    assert row["headers"].split("\n") == [
        "attachment: application/zip 发票.zip",
        "attachment: text/plain é.txt",
        "attachment: message/rfc822",
    ]


@pytest.mark.parametrize(
    ("head", "content", "text"),
    [
        ("Content-Type: multipart/mixed", b"no boundary", "no boundary"),
        ("Content-Type: multipart/mixed; boundary=b", b"never comes", "never comes"),
        ("Content-Type: multipart/mixed; boundary=b", b"--b\n\ncut sh", "cut sh"),
        ("Content-Type: multipart/mixed; boundary=b", b"--b \n\n--bb\n--b--\nafter", "--bb"),
        ("Content-Type: text", b"no subtype", "no subtype"),
        ("Content-Type: text/plain; charset*=a; charset*0=b", b"pieces", "pieces"),
        ("Content-Type: text/plain; charset=utf-8", b"bad \xff byte", "bad \ufffd byte"),
        ("Content-Type: text/plain; charset=utf-7", b"+2AA- half", "? half"),
        ("Content-Transfer-Encoding: base64", b"Y3V0\nIHNo\nb", "cut sh"),
        ("Content-Transfer-Encoding: base64", b"Y3V0IA", "cut"),
        ("To: =?utf-8?b?A?=\nno blank line", b"more", "no blank line\nmore"),
        ("no header at all", b"more", "no header at all\n\nmore"),
    ],
)
def test_a_malformed_message_is_read_as_far_as_it_goes(head, content, text):
    assert body(head, content) == text


def test_what_is_past_a_limit_is_left_unread():
    deep = "\ninnermost"
    for depth in range(2000):
        deep = multipart(f"\nlevel{2000 - depth}", deep, boundary=f"b{depth}")
    assert f"level{limits.DEEPEST_NESTING} --b" in pb.read_mail(deep)["text"]
    wide = pb.read_mail(multipart(*(f"\npart{n}" for n in range(5000))))
    assert wide["text"].endswith(f"part{limits.MOST_MAIL_PARTS - 2}")
    parts = multipart(*[f"\n{letter * 700_000}" for letter in "abc"])
    long = pb.read_mail(f"To:{'z' * 9000}\n{parts}")
    assert long["headers"].count("z") == limits.LONGEST_MAIL_FIELD
    assert set(long["text"]) == set("a\nb")


def test_a_long_body_counts_by_its_opening_and_its_ending():
    assert body("To: x", b"a" * 4000 + b"b" * 9000 + b"c" * 1000) == "a" * 4000 + "\n" + "c" * 1000
    assert body("To: x", b"a" + b" " * 9000 + b"b" + b"\n" * 9000 + b"c") == "a b c"


def test_a_message_may_be_bytes_text_or_an_object():
    data = "From: Zoë <z@example.org>\nReferences: <a>\n <b>\nSubject: Café\n\nFrom me, é".encode()
    forms = [
        data.decode(),
        bytearray(data),
        email.message_from_bytes(data),
        email.message_from_bytes(data, policy=email.policy.default),
        email.message_from_string(data.decode()),
    ]
    assert [*map(pb.read_mail, forms)] == [pb.read_mail(data)] * len(forms)
    with pytest.raises(pb.DataError, match="use scan"):
        pb.read_mail(None)
