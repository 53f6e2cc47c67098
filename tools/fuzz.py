"""Feed damaged input to the parsers that we wrote, with numba's bounds checks on and memory capped.

Anything but an answer or one of our own errors is a find. It prints each with its seed.
"""

# ruff: noqa: E402
import argparse
import copy
import io
import os
import random
import resource
import sys
import tempfile
import time
import traceback
import warnings
import zipfile
from pathlib import Path

SCRATCH = Path(tempfile.gettempdir()) / "plainbayes-fuzz"
# Before numba loads. Checked kernels must not share a cache with unchecked ones.
os.environ.update(NUMBA_BOUNDSCHECK="1", NUMBA_CACHE_DIR=str(SCRATCH / "cache"))

import numpy as np
import polars as pl
import xlsxwriter
from scipy import sparse

import plainbayes as pb
from plainbayes.base.arrays import frozen
from plainbayes.base.storage import opened_archive, pack_archive
from plainbayes.files.cells import Wanted
from plainbayes.files.flags import ReadOptions
from plainbayes.files.opening import inputs, open_file
from plainbayes.model import file
from plainbayes.sources.scan import chosen_loss
from plainbayes.values.strings import Strings, Vocabulary
from plainbayes.words.cut import Cut
from plainbayes.words.disguises import Lexicon

SAVED = Path(__file__).resolve().parents[1] / "tests" / "saved"
ODD_NUMBERS = [0, 1, -1, 2, 7, 2**31, 10**30, 0.5, 1e300, np.nan, np.inf]
ODD_VALUES = [*ODD_NUMBERS, "", "x", None, True, [], {}]
PROSE = "Teh qick, brown fox's 很好 café e\u0301 ＦＥＥ ß a.b@c.org 24/7 😀\r\n".encode()
DISGUISED = "b r o w n q i c k c.a.f.é br0wn q!ck bro-wn feeee 很*好*很*好 ".encode()
TEXT_FILES = [
    "@relation r\n@attribute 'a b' real\n@attribute d date \"dd/MM/yy 'at' H\"\n"
    "@attribute s string\n@attribute y {u,v}\n@data\n"
    "1,'03/04/24 at 5','it\\'s',u, {2} % note\n{0 2, 3 v}\n",
    "+1 qid:1 1:0.5 7:1e3 # note\n-1 2:1\n0\n",
    "__label__a free cash\n__label__b , see you\n",
    'Title\nx    z      y\n1.5  "a b"  u\n20   c      v\n# end\nTotal  21.5  w\n',
    '"x" "y"\n"1" 1.5 "a \\"b\\""\n"2" NA "c"\n',
    "x\tw\ty\nd\tc\tu v\n\tweight\tclass\n1\t2\tu\n",
    '{"x": {"a": [1, "]"], "b": 2}, "y": "u"}\n{"X": null, "y": 2}\n',
]
MAIL_MARKS = b"\n\n\r \t:;=?*'\"<>&#%-09\0\xff"
MAIL = b"""From a@example.org Mon Mar  4 10:00:00 2024
Received: by example.org; Mon, 4 Mar 2024 10:00:00 +0000
Subject: [SPAM] =?gb2312?B?t6LGsQ==?= =?utf-7*en?q?+AOk-_=41?= \xe9
Content-Type: multipart/mixed;\n boundary="b"\n
--b\nContent-Type: text/html; charset=utf-16\nContent-Transfer-Encoding: base64\n\n//5hAA==
--b\nContent-Type: text/html\nContent-Transfer-Encoding: quoted-printable\n
<style>p</style><a href=3D"http://example.org">caf&#233;&#xe9;&amp;<!-- x -->=\n</a>
--b\nContent-Disposition: attachment; filename*0*=utf-8'en'%C3%A9; filename*1=".txt"\n\nx
--b\nContent-Type: message/rfc822\n\nContent-Type: multipart/digest; boundary*=''c\n
--c\n\nSubject: x\n\n>From here\n--c--\n--b--
"""


def damaged_bytes(rng, data):
    data = bytearray(data)
    for _ in range(rng.randint(1, 6)):
        at = rng.randrange(len(data) + 1)
        data[at : at + rng.randint(0, 3)] = rng.choice(
            [rng.randbytes(2), data[:9], b"", b",", b'"']
        )
    return bytes(data)


def damage(rng, content):
    """Change one value somewhere in nested lists, dicts and arrays."""
    key = rng.choice(list(content) if isinstance(content, dict) else range(len(content)))
    if isinstance(content, dict) and "parts" in content and rng.random() < 0.7:
        key = "parts"
    value = content[key]
    if isinstance(value, dict | list) and value and rng.random() < 0.9:
        damage(rng, value)
    elif isinstance(value, np.ndarray) and value.size and rng.random() < 0.7:
        odd = np.array(rng.choice([0, 1, -1, 2, 7, 200, 2**31 - 1]))
        value.flat[rng.randrange(value.size)] = odd.astype(value.dtype)
    elif isinstance(value, np.ndarray | list) and rng.random() < 0.8:
        content[key] = rng.choice([value[:-1], value[:0], value[::-1]])
    else:
        content[key] = rng.choice(ODD_VALUES)


def damaged_archive(rng, path, kind):
    """Its checksums are right, so only our own validation stands before the kernels."""
    with opened_archive(path.read_bytes(), path.name, kind, 1) as saved:
        content, stream = copy.deepcopy(saved), io.BytesIO()
    damage(rng, content)
    pack_archive(stream, kind, 1, content)
    (SCRATCH / "damaged").write_bytes(stream.getvalue())
    return SCRATCH / "damaged"


def the_tokenizer(rng):
    data = np.frombuffer(damaged_bytes(rng, (PROSE + DISGUISED) * rng.randint(1, 3)), np.uint8)
    cuts = np.array([0, *sorted(rng.randint(0, len(data)) for _ in range(3)), len(data)])
    documents = Strings.from_offsets(frozen(data), cuts)
    lexicon = Lexicon(words := Vocabulary())
    keys = words.add(Cut().tokens(Strings.of([PROSE.decode()])).strings)
    lexicon.update(keys, np.ones(len(keys)), keys >= 0)
    chars = rng.choice([None, (1, 4), (8, 8)])
    cut = Cut(rng.randint(1, 3), rng.random() < 0.5, chars, rng.random() < 0.7, True)
    cut = rng.choice([cut, cut, Cut(separator=", "), Cut(chars=chars, separator="")])
    Vocabulary().add(cut.tokens(documents, lexicon).strings)


def the_model_loader(rng):
    row = pl.read_csv(SAVED / "format1_tuned.csv", try_parse_dates=True).row(0, named=True)
    row |= {"colour": "red", "size": 2, "price": 3, "claims": 1, "height": 1, "owns": 1, "hits": 2}
    model = pb.load(damaged_archive(rng, rng.choice(sorted(SAVED.glob("*.pbayes"))), file.KIND))
    model.predict_one(row), str(model.explain(row)), model.describe()
    model.learn_one(row, "leave").forget_one(row, "leave").save(SCRATCH / "again")


def a_sparse_matrix(rng):
    X = sparse.random_array((6, 5), density=0.5, format=rng.choice(["csr", "csc", "coo"]), rng=0)
    model = pb.NaiveBayes(rng.choice(["multinomial", "bernoulli", "gaussian"])).fit(X, [0, 1] * 3)
    array = rng.choice([X.data, *(X.coords if X.format == "coo" else (X.indices, X.indptr))])
    array[rng.randrange(len(array))] = rng.choice([-1, 0, 4, 5, 6, 99, 2**31 - 1])
    model.predict(X), model.partial_fit(X, [0, 1] * 3)


def the_loss_file(rng):
    path = SCRATCH / "loss.csv"
    path.write_bytes(damaged_bytes(rng, b"action,good,bad\napprove,0,5\nreview,0.3,0.3\n"))
    loss = chosen_loss(path, None, ["bad", "good"])
    if not loss.columns:  # a cost that names a column needs rows
        loss.decide(np.array([[0.5, 0.5]]))


def read_through(path, content):
    path.write_bytes(content)
    options = ReadOptions()
    for piece in open_file(inputs([path], options)[0], Wanted(["y"]), options).pieces():
        piece.read()


def a_text_file(rng):
    content = damaged_bytes(rng, rng.choice(TEXT_FILES).encode())
    for _ in range(rng.randint(0, 3)):
        at = rng.randrange(len(content) + 1)
        content = content[:at] + rng.choice(" \t\n#%{}[:'\\09").encode() + content[at:]
    read_through(SCRATCH / "text", content)


def a_workbook(rng):
    whole, damaged = io.BytesIO(), io.BytesIO()
    with xlsxwriter.Workbook(whole, {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        for at, row in enumerate([["x", "z", "y"], [1, "=A2", "a"], [2.5, True, "b"]]):
            sheet.write_row(at, 0, row)
        sheet.write_formula("B2", "=A2", None, 1)
        top = rng.randrange(4)
        sheet.merge_range(top, 3, top + 1, rng.randint(3, 4), "both")
    with zipfile.ZipFile(whole) as before, zipfile.ZipFile(damaged, "w") as after:
        victim = rng.choice(["xl/worksheets/sheet1.xml"] * 5 + ["xl/workbook.xml"])
        for name in before.namelist():
            content = before.read(name)
            after.writestr(name, damaged_bytes(rng, content) if name == victim else content)
    content = damaged.getvalue()
    read_through(SCRATCH / "book", damaged_bytes(rng, content) if rng.random() < 0.2 else content)


def damaged_mail(rng):
    content = damaged_bytes(rng, MAIL)
    for _ in range(rng.randint(0, 8)):
        at, start = rng.randrange(len(content) + 1), rng.randrange(len(MAIL))
        piece = rng.choice([MAIL[start : start + 60], bytes(rng.choices(MAIL_MARKS, k=2))])
        content = content[:at] + piece * rng.choice([1, 1, 1, 30]) + content[at + len(piece) :]
    return content


def a_message(rng):
    content = damaged_mail(rng)
    row = pb.read_mail(content)
    assert row == pb.read_mail(content.replace(b"\r\n", b"\n").replace(b"\r", b"\n") + b"\n")
    "".join(row.values()).encode()


def a_mailbox(rng):
    read_through(SCRATCH / "spam.mbox", b"".join(damaged_mail(rng) for _ in range(3)))


def the_speller(rng):
    path = SCRATCH / "speller"
    speller = pb.Speller({"the": 90, "quick": 5, "café": 3, "fox": 4})
    speller.learn_errors([("teh", "the")])
    speller.save(path)
    speller = pb.Speller.load(damaged_archive(rng, path, "plainbayes speller"))
    text = damaged_bytes(rng, PROSE).decode(errors="replace")
    speller.correct(text), speller.suggest(text[:7])


def fuzz(target, seconds):
    """Returns how many different finds there were."""
    finds, seed, end = set(), 0, None
    while end is None or time.monotonic() < end:
        try:
            target(random.Random(seed))
        except pb.PlainBayesError:
            pass
        except (Exception, pl.exceptions.PanicException) as error:
            last = traceback.extract_tb(error.__traceback__)[-1]
            place = f"{type(error).__name__} at {Path(last.filename).name}:{last.lineno}"
            if place not in finds:
                print(f"{target.__name__}, seed {seed}: {place}: {str(error)[:200]}")
            finds.add(place)
        seed += 1
        end = end or (time.monotonic() + seconds if seed == 20 else None)  # once it has compiled
    print(f"{target.__name__}: {seed} inputs, {len(finds)} finds", flush=True)
    return len(finds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=20, help="for each parser")
    parser.add_argument("--only", default="", help="the parsers whose name holds this")
    SCRATCH.mkdir(exist_ok=True)
    resource.setrlimit(resource.RLIMIT_DATA, (4 << 30, 4 << 30))
    warnings.simplefilter("ignore")
    targets = [the_tokenizer, the_model_loader, a_sparse_matrix, the_loss_file, the_speller]
    targets += [a_text_file, a_workbook, a_message, a_mailbox]
    options = parser.parse_args()
    targets = [target for target in targets if options.only in target.__name__]
    sys.exit(sum(fuzz(target, options.seconds) for target in targets) > 0)
