"""From a table of past loans to decisions with reasons. docs/reasons.md walks through it.

The loans are generated, by tools/make_loans.py. Run it with: python examples/credit.py
"""

from pathlib import Path

import polars as pl

import plainbayes as pb

DATA = Path(__file__).parent / "data"

# The file has every bad loan but only some of the good ones. In truth 6% go bad.
model = pb.TunedNaiveBayes(priors={"bad": 0.06, "good": 0.94})
model.fit(pb.scan(DATA / "loans.csv"), "outcome")
print(model.summary())

# A good loan earns 8% of its amount, and a bad one loses 60% of it.
loss = {"lend": {"good": "-0.08 * amount", "bad": "0.6 * amount"}, "refuse": 0}
applications = pl.read_csv(DATA / "new_loans.csv")
decisions, reasons = model.decide(applications, loss), model.reasons(applications, 3, loss)

refused = (decisions == "refuse").nonzero()[0]
print(f"\nRefused {len(refused):,} of {len(applications):,} applications. The first few:")
for row in refused[:5]:
    print(f"  application {row}: {'; '.join(filter(None, reasons[row]))}")

print(f"\nApplication {refused[0]} in full:")
print(model.explain(applications.row(refused[0], named=True)))

# These loans' outcomes are known by now, so the decisions can be priced.
earnings = applications["amount"] * applications["outcome"].replace_strict(
    {"good": 0.08, "bad": -0.6}
)
print(f"\nThe loans made earn {earnings.filter(decisions == 'lend').sum():,.0f}.")
print(f"Lending to everyone would earn {earnings.sum():,.0f}.")
