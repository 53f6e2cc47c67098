"""Made the folder `models` from invented rows and the examples, and recorded their answers.

Run it only with release 0.2.0, which saves format 2, from the project's root:

    PYTHONPATH=tests .ci/postgres python tests/saved/format2/make_models.py [NAME ...]

It looks inside that release's models, to be sure that each has the part that it is named for.
"""

import gzip
import json
import pickle
import sys
import tempfile
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import saved_answers as ask
from databases import connect
from served import Service

import plainbayes as pb
from plainbayes import sklearn

MODELS = Path(__file__).parent / "models"
EXAMPLES = Path(__file__).parents[3] / "examples" / "data"
ASKED, MORE = 4, 40  # the first rows are asked about, and the next are learned later
RECIPES = {}


def recipe(function):
    RECIPES[function.__name__] = function
    return function


class Rows:
    """Labelled rows, of which the first are kept out of the fit."""

    def __init__(self, rows, labels, form="table"):
        self.rows, self.labels, self.form = rows, ask.plain(labels), form

    @classmethod
    def of(cls, labels, **columns):
        return cls(pl.DataFrame(columns).fill_nan(None).to_dicts(), labels)

    def only(self, names):
        rows = [{name: row[name] for name in names.split()} for row in self.rows]
        return Rows(rows, self.labels)

    def part(self, start=0, stop=None):
        chosen = slice(ASKED + MORE + start, stop and ASKED + MORE + stop)
        return ask.batch(self.rows[chosen], self.form), self.labels[chosen]

    def case(self, *awkward):
        """A table also gets a row with each kind of gap: one value gone, one left, none left."""
        rows = [*self.rows[:ASKED], *awkward]
        if self.form == "table":
            blank = dict.fromkeys(rows[0])
            first, *_, last = blank
            rows += [rows[0] | {first: None}, {first: rows[1][first]}, {last: rows[2][last]}, {}]
            rows = [blank | row for row in rows]
        more = slice(ASKED, ASKED + MORE)
        case = {"rows": rows, "more": self.rows[more], "labels": self.labels[more]}
        return case | {"form": self.form}


def family(model, name):
    return next(p.family for p in model.model_.parts if type(p.family).__name__ == name)


def table(model):
    return family(model, "TunedColumns")


def has_backlog(model):
    inner = model.model_
    return inner.corrections is not None and inner.tallied_weight < inner.class_weights.sum()


def with_gaps(rng, numbers, share):
    return np.where(rng.random(numbers.shape) < share, np.nan, numbers)


GOOD = "see you at lunch thanks for the garden photos how is your sister meeting moved to friday"
BAD = "claim your free cash prize now cheap pills winner click here urgent offer money back"
SHARED = "the a and to of it is we today please very this that"
DISGUISED = [
    "C l a i m y o u r fr33 ca$h now!",
    "frее ᴄᴀꜱʜ prïzé, cheeeeap pi\u200blls",
    "ＴＨＡＮＫＳ for the p.h.o.t.o.s 🙂",
    "zebra quux",
    "!!!",
    "",
]


def sentences(rng, topics, labels, lengths=(5, 14), joiner=" "):
    """Words of each label's topic, mixed with those of every topic."""
    everything = " ".join(topics).split()

    def sentence(label):
        pools = [topics[label].split(), everything]
        words = [rng.choice(pools[rng.random() < 0.65]) for _ in range(rng.integers(*lengths))]
        return joiner.join(words) + rng.choice(["", ".", "!" if label else "?"])

    return [sentence(int(label)) for label in labels]


def posts(n_rows):
    rng = np.random.default_rng(1)
    y = rng.random(n_rows) < 0.4
    return Rows(sentences(rng, [GOOD, BAD, SHARED], y), np.where(y, "spam", "ok"), "documents")


def orders(n_rows):
    """A column for every plain family."""
    rng = np.random.default_rng(2)
    y = rng.random(n_rows) < 0.45
    size = rng.normal(y, 1)
    days = rng.integers(700, size=n_rows) // 7 * 7 + np.where(y, 5, 0) * rng.integers(0, 2, n_rows)
    hours = days * 24 + rng.integers(6, 18, n_rows) + 4 * y
    cities = np.array(["Paris", "Oslo", "北京", "Lima", None])
    tags = np.array(["gift", "gift|fragile", "bulk|fragile", "bulk", "bulk|cold|gift"])
    return Rows.of(
        np.where(y, "kept", "returned"),
        city=cities[rng.integers(4, size=n_rows) + y].tolist(),
        size=with_gaps(rng, size.round(1), 0.1),
        width=with_gaps(rng, (size + rng.normal(-1.0 * y, 0.6)).round(1), 0.05),
        depth=(size * y + rng.normal(size=n_rows)).round(1),
        price=np.exp(rng.normal(6.5 + y / 2, 0.7)).round(2),
        claims=rng.poisson(1 + y),
        height=rng.normal(170 + 8 * y * rng.choice([-1, 1], n_rows), 3).round(),
        owns=rng.random(n_rows) < 0.3 + 0.4 * y,
        hits=rng.poisson(2 + y),
        misses=rng.poisson(3 - y),
        sent=[str(datetime(2022, 1, 3) + timedelta(hours=int(hour))) for hour in hours],
        tags=tags[rng.integers(4, size=n_rows) + y],
        note=sentences(rng, [GOOD, BAD, SHARED], y),
    )


def odd_orders(rows):
    """Unknown values, near spellings and outliers, in the columns that these rows have."""
    unknown = {"city": "Atlantis", "tags": "new|unheard", "note": "zebra quux", "size": 40.0}
    near = {"city": " PARIS", "tags": "gift | new", "note": DISGUISED[0], "sent": "2031-05-06"}
    base = rows.rows[3]
    return [{name: odd.get(name, base[name]) for name in base} for odd in (unknown, near)]


def measurements(n_rows, n_classes, gaps):
    """Classes that differ across a strong correlation; a third one lies in a corner."""
    rng = np.random.default_rng(0)
    y, boxes = rng.integers(2, size=n_rows), rng.random((n_rows, 3))
    sizes = 8 * rng.normal(size=(n_rows, 1)) + rng.normal(size=(n_rows, 3))
    sizes += np.outer(y, [2, -2, 0]) * rng.choice([1, 2], (n_rows, 1))
    town = rng.choice(list("abc"), n_rows)
    if n_classes == 3:
        y = np.where((boxes < 0.7).all(axis=1) & (town != "a"), 2, y)
    numbers = with_gaps(rng, np.column_stack([sizes.round(), boxes.round(1)]), gaps)
    return Rows.of(y, **dict(zip("pqruvw", numbers.T, strict=True)), town=town)


def counts(n_rows, n_columns, form):
    rng = np.random.default_rng(3)
    y = rng.integers(3, size=n_rows)
    rates = rng.gamma(1, min(2, 12 / n_columns), (3, n_columns))
    return Rows(rng.poisson(rates[y]).tolist(), y, form)


@recipe
def combinations():
    rng = np.random.default_rng(4)
    deck, role, town = (rng.choice(list(levels), 700) for levels in ("abc", "xy", "pqrs"))
    age = rng.integers(1, 7, 700) * 10
    y = (deck == "a") ^ (role == "x") ^ ((age > 40) & (town < "r")) ^ (rng.random(700) < 0.04)
    rows = Rows.of(y, deck=deck, role=role, town=town, age=with_gaps(rng, age, 0.03))
    model = pb.TunedNaiveBayes().fit(*rows.part())
    assert max(len(each.atoms) for each in table(model).combinations) > 2
    return model, rows.case({"deck": "z", "role": "X", "town": "p", "age": 500.0})


@recipe
def combinations_of_four_classes():
    rng = np.random.default_rng(5)
    a, b, c = rng.integers(4, size=(3, 500))
    y = np.where(rng.random(500) < 0.15, c, (a + b) % 4)
    names = np.array(["north", "east", "south", "west"])
    rows = Rows.of(names[y], wind=names[a], turn=names[b], vane=names[c])
    model = pb.TunedNaiveBayes(priors="uniform").fit(*rows.part())
    assert table(model).combinations
    return model, rows.case({"wind": "calm", "turn": "east", "vane": "west"})


@recipe
def trees():
    rng = np.random.default_rng(6)
    a, b, c = rng.random((3, 700)).round(2)
    town = rng.choice(list("abc"), 700)
    y = (np.hypot(a - 0.5, b - 0.5) < 0.35) ^ ((c > 0.6) & (town != "a"))
    rows = Rows.of(y, a=a, b=b, c=with_gaps(rng, c, 0.04), town=town)
    model = pb.TunedNaiveBayes().fit(*rows.part())
    assert table(model).forest
    return model, rows.case({"a": -3.0, "b": 0.5, "c": 9.0, "town": "new"})


@recipe
def trees_and_curves_with_a_backlog():
    rows = measurements(1000, 3, gaps=0.01)
    model = pb.TunedNaiveBayes().fit(*rows.part(20)).partial_fit(*rows.part(0, 20))
    assert table(model).forest and table(model).curves and has_backlog(model)
    return model, rows.case(rows.rows[0] | {"town": "new", "q": 1e6})


@recipe
def curves():
    rows = measurements(380, 2, gaps=0.03).only("p q r town")
    model = pb.TunedNaiveBayes().fit(*rows.part())
    assert table(model).curves.pooled_weight
    return model, rows.case(rows.rows[0] | {"town": "new", "q": 1e6})


@recipe
def curves_in_parts():
    rng = np.random.default_rng(7)
    y, lump = rng.integers(3, size=(2, 1100))
    turn = 2 * np.pi * (3 * lump + y) / 9
    shared = rng.normal(size=1100)
    a, b = (3 * wave(turn) + shared + rng.normal(0, 0.5, 1100) for wave in (np.cos, np.sin))
    c = with_gaps(rng, (2 * shared).round(), 0.02)
    rows = Rows.of(y, a=a.round(), b=b.round(), c=c)
    model = pb.TunedNaiveBayes().fit(*rows.part())
    assert table(model).curves.parts_weight and table(model).curves.n_parts > 1
    return model, rows.case()


@recipe
def penguins():
    frame = pl.read_csv(EXAMPLES / "penguins.csv").sample(fraction=1, shuffle=True, seed=0)
    rows = Rows(frame.drop("species").to_dicts(), frame["species"].to_list())
    model = pb.TunedNaiveBayes().fit(*rows.part(), groups="year")
    assert table(model).curves and "year" not in model.families_
    rows = rows.only(" ".join(model.families_))
    return model, rows.case({"island": "Dream", "bill_length_mm": 47.0})


@recipe
def gaps():
    rng = np.random.default_rng(8)
    y = rng.random(390) < 0.4
    level = rng.normal(1.5 * y)
    rows = Rows.of(
        y,
        level=level.round(1),
        copy=(level + rng.normal(0, 0.1, 390)).round(1),
        income=with_gaps(rng, rng.normal(y).round(1), 0.1 + 0.5 * y),
        job=np.array(["clerk", "cook", "pilot", None])[rng.integers(3, size=390) + y].tolist(),
    )
    model = pb.TunedNaiveBayes().fit(*rows.part())
    assert any(feature.alone for feature in table(model).features)
    return model, rows.case({"copy": 2.0, "job": "poet"}, {"level": 2.0, "copy": 2.0})


@recipe
def dates():
    rows = orders(390).only("sent city claims")
    model = pb.TunedNaiveBayes().fit(*rows.part())
    assert sum(feature.column == 0 for feature in table(model).features) == 4
    return model, rows.case(*odd_orders(rows))


@recipe
def dates_in_order_of_time():
    rows = orders(300).only("sent size owns")
    model = pb.TunedNaiveBayes().fit(*rows.part(), time="sent")
    assert "later" in model.summary()
    return model, rows.case(*odd_orders(rows))


@recipe
def names():
    rng = np.random.default_rng(9)
    y = rng.integers(3, size=260)
    endings = [["ov", "ski", "in"], ["ini", "etti", "o"], ["son", "ley", "in"]]
    stems = ["".join(rng.choice(["ba", "ro", "mi", "tel", "kar", "du"], 3)) for _ in y]
    surnames = [stem.title() + rng.choice(endings[j]) for stem, j in zip(stems, y, strict=True)]
    rows = Rows.of(np.array(["ru", "it", "en"])[y], name=surnames, age=rng.poisson(30 + 3 * y))
    model = pb.TunedNaiveBayes().fit(*rows.part())
    assert model.families_["name"] == "text" and "pieces" in model.describe()
    return model, rows.case({"name": "VOLKOV", "age": 30}, {"name": "Ünal d'Arc", "age": 41})


@recipe
def pieces_of_words():
    rows = posts(120)
    model = pb.TunedNaiveBayes(pb.Text(chars=(3, 4))).fit(*rows.part())
    assert family(model, "TunedText").chars
    return model, rows.case(*DISGUISED)


@recipe
def tags():
    rows = orders(250).only("tags owns")
    model = pb.TunedNaiveBayes().fit(*rows.part())
    assert model.families_["tags"] == "tags"
    return model, rows.case(*odd_orders(rows))


@recipe
def disguises():
    rows = posts(250)
    model = pb.TunedNaiveBayes().fit(*rows.part())
    assert family(model, "TunedText").disguises
    assert np.allclose(*model.predict_proba(["fr33 c a s h", "free cash"]))
    return model, rows.case(*DISGUISED)


@recipe
def chinese():
    rng = np.random.default_rng(10)
    y = rng.integers(3, size=200)
    topics = ["味道 很好 送餐 很快 满意", "免费 领取 发票 优惠 中奖", "质量 很差 太慢 退货 难吃"]
    texts = sentences(rng, topics, y, (3, 8), joiner="")
    rows = Rows(texts, np.array(["好评", "广告", "差评"])[y], "documents")
    model = pb.TunedNaiveBayes("text").fit(*rows.part())
    assert family(model, "TunedText").simplified
    return model, rows.case("免*费*领*取發票", "質量很差，OK？", "天气", "")


@recipe
def table_with_text():
    rows = orders(300).only("city size width tags note")
    model = pb.TunedNaiveBayes(priors={"kept": 0.9, "returned": 0.1}).fit(*rows.part())
    assert table(model) and family(model, "TunedText")
    return model, rows.case(*odd_orders(rows))


@recipe
def sparse_counts():
    rows = counts(160, 210, "sparse")
    model = pb.TunedNaiveBayes().fit(*rows.part())
    assert not any(type(p.family).__name__ == "TunedColumns" for p in model.model_.parts)
    return model, rows.case([0] * 210)


@recipe
def mail():
    model = pb.TunedNaiveBayes().fit(pb.scan(EXAMPLES / "mail"), "label")
    assert model.families_["headers"] == model.families_["text"] == "text"
    texts = posts(ASKED + MORE)
    messages = [f"From: a{len(t)}@example.org\nSubject: {t[:12]}\n\n{t}\n" for t in texts.rows]
    labels = [label.replace("ok", "ham") for label in texts.labels]
    rows = Rows([*map(pb.read_mail, messages)], labels)
    return model, rows.case(pb.read_mail((EXAMPLES / "offer.eml").read_bytes()))


def corrected(model, rows, start):
    """Learn the rows before `start` one by one, the last three under the wrong label."""
    for j in range(start):
        row, label = rows.rows[ASKED + MORE + j], rows.labels[ASKED + MORE + j]
        model.learn_one(row, label if j < start - 3 else min(set(rows.labels) - {label}))
    assert has_backlog(model)
    return model


@recipe
def corrected_text():
    rows = posts(260)
    model = corrected(pb.TunedNaiveBayes().fit(*rows.part(40)), rows, 40)
    assert has_backlog(model.learn_one("zebra crypto doubling", "spam"))
    return model, rows.case(*DISGUISED)


@recipe
def corrected_table():
    rows = orders(330).only("city size price owns sent")
    model = corrected(pb.TunedNaiveBayes(priors=[0.2, 0.8]).fit(*rows.part(40)), rows, 40)
    assert has_backlog(model.learn_one({"city": "Atlantis", "size": 40}, "kept"))
    return model, rows.case(*odd_orders(rows))


@recipe
def corrected_table_with_text_and_a_new_class():
    rows = orders(300).only("city size tags note")
    model = corrected(pb.TunedNaiveBayes().fit(*rows.part(30)), rows, 30)
    model.learn_one({"city": "Oslo", "note": "parcel went astray"}, "lost")
    assert has_backlog(model.learn_one(rows.rows[0], "kept"))
    return model, rows.case(*odd_orders(rows))


@recipe
def corrected_from_nothing():
    rows = orders(200).only("city size claims note")
    model = corrected(pb.TunedNaiveBayes({"note": "text"}), rows, 133)
    return model, rows.case(*odd_orders(rows))


@recipe
def counted_only():
    rows = orders(220).only("city size note")
    model = pb.TunedNaiveBayes(adapt=False).fit(*rows.part(30)).partial_fit(*rows.part(0, 30))
    assert model.model_.corrections is None
    return model.forget(*rows.part(30, 40)), rows.case(*odd_orders(rows))


@recipe
def weighted():
    rows = orders(220).only("city size claims note")
    X, y = rows.part()
    model = pb.TunedNaiveBayes().fit(X, y, np.resize([0.01, 0.025, 0.07], len(y)))
    assert table(model).unit != 1
    return model, rows.case(*odd_orders(rows))


@recipe
def few_rows():
    rows = orders(52).only("city size note")
    model = pb.TunedNaiveBayes().fit(*rows.part())
    assert model.families_["size"] == "gaussian" and "expect" not in model.summary()
    return model, rows.case(*odd_orders(rows))


@recipe
def plain_every_family():
    families = {
        "city": pb.Categorical(levels=["Paris", "Oslo", "北京", "Lima", "Rome"]),
        "width": "ignore",
        "price": "lognormal",
        "claims": "poisson",
        "height": "kernel",
        "owns": "bernoulli",
        "hits": "multinomial",
        "misses": "multinomial",
        "note": pb.Text(ngrams=2),
    }
    rows = orders(130)
    X, y = rows.part()
    model = pb.NaiveBayes(families, alpha=0.5, prior_alpha=1, ddof=1)
    model.fit(X, y, np.resize([0.5, 1, 2], len(y)))
    assert {"gaussian", "date", "tags"} < set(model.families_.values())
    return model, rows.case(*odd_orders(rows))


@recipe
def plain_joint():
    rows = orders(130).only("size width depth height price hits misses")
    families = dict.fromkeys(["size", "width", "depth"], "joint_gaussian")
    families |= dict.fromkeys(["height", "price"], "pooled_gaussian")
    families |= dict.fromkeys(["hits", "misses"], "complement")
    model = pb.NaiveBayes(families, priors=[0.3, 0.7]).fit(*rows.part())
    return model, rows.case(*odd_orders(rows))


@recipe
def plain_unsmoothed():
    rows = orders(70).only("city owns claims hits misses tags")
    families = {"claims": "categorical", "hits": "multinomial", "misses": "multinomial"}
    model = pb.NaiveBayes(families | {"tags": "tags"}, alpha=0).fit(*rows.part())
    case = rows.case(*odd_orders(rows), {"city": "Paris", "tags": "cold"})
    assert np.isinf(ask.answer(ask.joint_logs, model, case)).any()
    return model, case


@recipe
def plain_unsmoothed_text():
    rows = posts(56)
    model = pb.NaiveBayes(alpha=0).fit(*rows.part())
    assert np.isinf(ask.joint_logs(model, rows.case())).all(axis=1).any()
    return model, rows.case(*DISGUISED)


@recipe
def plain_text_events():
    texts = posts(100)
    families = {
        "present": pb.Text(event="bernoulli", punctuation=True),
        "others": pb.Text(event="complement"),
        "pieces": pb.Text(chars=(2, 3), total_alpha=50),
    }
    rows = Rows([dict.fromkeys(families, text) for text in texts.rows], texts.labels)
    model = pb.NaiveBayes(families, priors="uniform").fit(*rows.part())
    return model, rows.case(dict.fromkeys(families, DISGUISED[2]))


@recipe
def plain_sparse_counts():
    rows = counts(100, 30, "sparse")
    return pb.NaiveBayes().fit(*rows.part()), rows.case([0] * 30)


def from_a_file(model):
    """Semicolons, decimal commas, the day first, a unit, codes, times, and 999 for a gap."""
    rows = orders(250).only("city size price height owns sent claims")
    for row in rows.rows:
        sent = datetime.fromisoformat(row["sent"])
        row["size"] = "999" if row["size"] is None else str(row["size"]).replace(".", ",")
        row["price"] = f"{row['price']:,.2f}".translate(str.maketrans(",.", ".,"))
        row["height"], row["owns"] = f"{row['height']:.0f} cm", str(row["owns"]).upper()
        row["sent"], row["at"] = f"{sent:%d/%m/%Y}", f"{sent:%H}:{sent.day:02}"
        row["claims"] = f"0050{row['claims']}"
    X, y = rows.part()
    with tempfile.TemporaryDirectory() as folder:
        X.with_columns(y=pl.Series(y)).write_csv(path := Path(folder, "old.csv"), separator=";")
        model.fit(pb.scan(path, missing=["999"]), "y")
    assert model.families_["sent"] == "date" and model.families_["price"] == "gaussian"
    case = rows.case({"price": "1,234", "sent": "03/04/2023", "size": "999", "claims": "501"})
    typed = {"city": "oslo", "size": 999.0, "price": 700.5, "height": "171 cm", "owns": True}
    typed |= {"sent": "2023-04-03", "claims": 501, "at": "14:05"}
    return model, case | {"sql_rows": [typed, typed | {"size": 0.5, "owns": None}]}


@recipe
def notation():
    return from_a_file(pb.TunedNaiveBayes())


@recipe
def plain_notation():
    return from_a_file(pb.NaiveBayes())


def served(model, last_label):
    """The bytes of a file to which the service has added four updates."""
    rows = orders(250).only("city size sent note")
    with tempfile.TemporaryDirectory() as folder:
        model.fit(*rows.part(30)).save(path := Path(folder, "served.pbayes"))
        service = Service(path)
        for call, start, stop in ("/learn", 0, 6), ("/learn", 6, 7), ("/forget", 4, 5):
            X, y = rows.part(start, stop)
            service.update(call, X.to_dicts(), y).raise_for_status()
        service.update("/learn", [{"city": "Atlantis"}], [last_label]).raise_for_status()
        after = path.read_bytes()
        service.close()
    assert after.count(b'"forgets"') == 4
    return after, rows.case(*odd_orders(rows))


@recipe
def journal():
    return served(pb.TunedNaiveBayes(), "kept")


@recipe
def plain_journal():
    return served(pb.NaiveBayes(), "lost")


@recipe
def pickled_tuned():
    rows = orders(200).only("city size note")
    return corrected(pb.TunedNaiveBayes().fit(*rows.part(5)), rows, 5), rows.case()


@recipe
def pickled_plain():
    rows = orders(80).only("city size height sent note")
    return pb.NaiveBayes({"height": pb.Kernel(2.0)}).fit(*rows.part()), rows.case()


def look_alike(model, form="array"):
    rows = counts(110, 5, form)
    awkward = [[0] * 5, [40, 0, 1, 2, 0]] + ([[None, 1, 2, None, 0]] if form == "array" else [])
    return model.fit(*rows.part()), rows.case(*awkward)


RECIPES |= {
    "GaussianNB": lambda: look_alike(sklearn.GaussianNB(var_smoothing=0.01)),
    "MultinomialNB": lambda: look_alike(sklearn.MultinomialNB(alpha=0.5), "sparse"),
    "BernoulliNB": lambda: look_alike(sklearn.BernoulliNB(binarize=1.0, fit_prior=False)),
    "ComplementNB": lambda: look_alike(sklearn.ComplementNB(norm=True)),
    "CategoricalNB": lambda: look_alike(sklearn.CategoricalNB(min_categories=12)),
    "pickled_GaussianNB": lambda: look_alike(sklearn.GaussianNB(priors=[0.2, 0.3, 0.5])),
}


def record(name):
    model, case = RECIPES[name]()
    path = MODELS / (f"{name}.pickle" if name.startswith("pickled") else f"{name}.pbayes")
    path.unlink(missing_ok=True)
    if isinstance(model, bytes):
        path.write_bytes(model)
    elif path.suffix == ".pickle":
        path.write_bytes(pickle.dumps(model))
    else:
        model.save(path)
    answers = {each.__name__: ask.answer(each, ask.opened(path), case) for each in ask.QUESTIONS}
    answers["sql"] = {
        dialect: [
            ask.answer(ask.in_sql, ask.opened(path), case, connect(dialect), contributions)
            for contributions in (False, True)
        ]
        for dialect in ("duckdb", "sqlite", "postgres")
    }
    text = json.dumps(case | answers, ensure_ascii=False)
    (MODELS / f"{name}.json.gz").write_bytes(gzip.compress(text.encode(), mtime=0))


if __name__ == "__main__":
    assert pb.__version__ == "0.2.0"
    for name in sys.argv[1:] or RECIPES:
        record(name)
