"""Writes the loans in examples/data. They are generated: no person or lender is behind them."""

from pathlib import Path

import numpy as np
import polars as pl

DATA = Path(__file__).parents[1] / "examples" / "data"
PURPOSES = {"car": -0.3, "home repair": -0.1, "debt": 0.2, "holiday": 0.3, "business": 0.8}
HOMES = {"owns": -0.4, "mortgage": -0.2, "rents": 0.3}


def loans(n: int, random: np.random.Generator) -> pl.DataFrame:
    """About 6% default. A hidden `strain` ties the columns together, as in real books."""
    strain = random.normal(size=n)
    income = np.round(np.exp(random.normal(10.8 - 0.15 * strain, 0.4)), -2)
    amount = np.round(np.exp(random.normal(9, 0.7, n)), -2).clip(1000, 50_000)
    years_in_job = random.poisson(np.exp(random.normal(1.4 - 0.2 * strain, 0.6)))
    card_use = (100 / (1 + np.exp(0.5 - strain - random.normal(0, 0.7, n)))).round()
    late_payments = random.poisson(np.exp(0.7 * strain - 1.3))
    purpose = random.choice(list(PURPOSES), n, p=[0.25, 0.2, 0.35, 0.1, 0.1])
    home = random.choice(list(HOMES), n, p=[0.2, 0.4, 0.4])
    hides_income = random.random(n) < 0.06
    log_odds = -4.1 + 0.025 * (card_use - 40) + 0.6 * late_payments.clip(max=3)
    log_odds += 0.9 * np.log(amount / income / 0.16) + 0.7 * (years_in_job < 2) + 0.6 * hides_income
    log_odds += [PURPOSES[own] + HOMES[kind] for own, kind in zip(purpose, home, strict=True)]
    defaults = random.random(n) < 1 / (1 + np.exp(-log_odds))
    columns = {
        "amount": amount.astype(int),
        "income": pl.Series(income.astype(int)).set(pl.Series(hides_income), None),
        "years_in_job": years_in_job,
        "card_use": card_use.astype(int),
        "late_payments": late_payments,
        "purpose": purpose,
        "home": home,
        "outcome": np.where(defaults, "bad", "good"),
    }
    return pl.DataFrame(columns)


if __name__ == "__main__":
    random = np.random.default_rng(0)
    book = loans(20_000, random)
    is_kept = (book["outcome"] == "bad").to_numpy() | (random.random(len(book)) < 0.15)
    book.filter(is_kept).write_csv(DATA / "loans.csv")
    loans(3000, random).write_csv(DATA / "new_loans.csv")
