"""Sets of short texts, made from the system's gettext catalogues and from Faker's surnames."""

import gettext
import importlib
from pathlib import Path

import numpy as np
import pandas as pd

LOCALES = Path("/usr/share/locale")
LANGUAGES = "bg ca cs da de es fi fr hr hu id it nb nl pl pt ro ru sk sv".split()  # noqa: SIM905
ORIGINS = "cs_CZ de_DE en_GB es_ES fi_FI fr_FR it_IT nl_NL pl_PL sv_SE".split()  # noqa: SIM905


def messages(language):
    """(program, translated message), without the lists of countries and languages."""
    found = {}
    for path in sorted((LOCALES / language).glob("LC_MESSAGES/*.mo")):
        if not path.stem.startswith(("iso_", "xkeyboard")):
            with path.open("rb") as file:
                try:
                    catalogue = gettext.GNUTranslations(file)._catalog
                except (UnicodeDecodeError, IndexError):
                    continue
            found |= {text: path.stem for key, text in catalogue.items() if key and text != key}
    return [(program, text) for text, program in found.items()]


def languages(each=500):
    """The language of two to five words."""
    random, rows = np.random.default_rng(0), {}
    for language in LANGUAGES:
        texts, own = [text for _, text in messages(language)], set()
        for at in random.permutation(len(texts)):
            words = [word for word in texts[at].split() if word.isalpha()][: random.integers(2, 6)]
            own |= {" ".join(words)} if len(words) > 1 else set()
            if len(own) == each:
                break
        rows |= dict.fromkeys(sorted(own), language)
    return pd.DataFrame({"text": list(rows), "label": list(rows.values())})


def surnames(each=600):
    """A surname's origin. No name comes twice."""
    random, rows = np.random.default_rng(0), {}
    for origin in ORIGINS:
        provider = importlib.import_module(f"faker.providers.person.{origin}").Provider
        lists = ("last_names", "unisex_last_names", "male_last_names")
        names = sorted({name for own in lists for name in getattr(provider, own, ())})
        rows |= dict.fromkeys(random.permutation(names)[:each].tolist(), origin)
    return pd.DataFrame({"text": list(rows), "label": list(rows.values())})


def programs(language, each=500):
    """Which of ten programs a message in this language is from."""
    table = pd.DataFrame(messages(language), columns=["label", "text"])
    table = table[table["label"].isin(table["label"].value_counts().index[:10])]
    return table.sample(frac=1, random_state=0).groupby("label").head(each).reset_index(drop=True)
