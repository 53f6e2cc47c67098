"""Made this folder from invented rows. Run it only with release 0.2.0, which saves format 2."""

import json
from pathlib import Path

import numpy as np
import polars as pl

import plainbayes as pb

HERE = Path(__file__).parent


def invented(n_rows, seed):
    rng = np.random.default_rng(seed)
    a, b, c = rng.normal(size=(3, n_rows)).round(1)
    left, right = rng.random((2, n_rows)) < 0.5
    y = (a * b > 0) ^ (rng.random(n_rows) < 0.05) ^ (left & right)
    words = np.array(["free cash", "see you", "很好", "fine thanks"])
    return pl.DataFrame(
        {
            "a": a, "b": b, "c": np.where(c > 1, np.nan, (c + a).round(1)),
            "side": np.where(left, "left", "middle"), "member": right,
            "at": [f"{hour}:30" for hour in rng.integers(24, size=n_rows)],
            "tags": rng.choice(["x|y", "y", "z|x", "y|z|x"], n_rows),
            "note": words[y + rng.integers(3, size=n_rows)], "y": y,
        }
    )  # fmt: skip


def main():
    rows, later, asked = invented(500, 0), invented(45, 1), invented(8, 2).drop("y")
    joint = dict.fromkeys("abc", "joint_gaussian")
    tuned = pb.TunedNaiveBayes({"note": "text"}, priors=[0.4, 0.6]).fit(rows, "y")
    names = pb.TunedNaiveBayes({"note": pb.Text(chars=(1, 3))}).fit(rows.select("note", "y"), "y")
    models = {
        "plain": pb.NaiveBayes(joint | {"note": pb.Text(chars=(2, 3))}).fit(rows, "y"),
        "adapted": tuned.partial_fit(later, "y"),
        "pieces": names,
    }
    asked = [*asked.fill_nan(None).to_dicts(), {"a": 1, "note": "fr33 c a s h"}]
    answers = {"rows": asked}
    for name, model in models.items():
        model.save(HERE / f"{name}.pbayes")
        answers[name] = [[*model.predict_proba_one(row).values()] for row in asked]
    (HERE / "answers.json").write_text(json.dumps(answers), "utf-8")
    pb.Speller.from_text("the cat sat on the mat. the car is red. " * 5).save(HERE / "cats.speller")


if __name__ == "__main__":
    main()
