"""Ways to disguise a word. Each takes the word and a `random.Random`.

The tokenizer was written for those in KNOWN. Those in OTHERS were written afterwards, and nothing
was changed to suit them.
"""

import re
import unicodedata
from random import Random
from string import ascii_lowercase

WORD = re.compile(r"[^\W\d_]{4,}")


def swapping(plain, disguised):
    """In lower case, with each of these letters swapped."""
    table = str.maketrans(plain, disguised)
    return lambda word, random: word.lower().translate(table)


def parting(*marks):
    return lambda word, random: random.choice(marks).join(word)


def accented(word, random):
    marks = "\u0300\u0301\u0302\u0308"
    return unicodedata.normalize(
        "NFC", re.sub("[aeiou]", lambda v: v[0] + random.choice(marks), word)
    )


def stretched(word, random):
    at = random.randrange(len(word))
    return word[:at] + word[at] * random.randint(2, 5) + word[at:]


def cut_in_two(mark):
    return lambda word, random: word[: len(word) // 2] + mark + word[len(word) // 2 :]


KNOWN = {
    "Cyrillic letters": swapping("aceijopsxy", "асеіјорѕху"),
    "small capitals": swapping(ascii_lowercase, "ᴀʙᴄᴅᴇꜰɢʜɪᴊᴋʟᴍɴᴏᴘǫʀꜱᴛᴜᴠᴡxʏᴢ"),
    "accents": accented,
    "zero-width spaces": parting("\u200b"),
    "s p a c e s": parting(" "),
    "d.o.t.s": parting("."),
    "d1g175": swapping("aeiost", "431057"),
    "$ign$": swapping("asi", "@$!"),
    "streeeetched": stretched,
}
OTHERS = {
    "Greek and Armenian": swapping("aghinopquvw", "αցհιոօρզսνա"),
    "Cherokee": swapping("abcdehjklmprstvwz", "ᎪᏴᏟᎠᎬᎻᎫᏦᏞᎷᏢᎡᏚᎢᏙᎳᏃ"),
    "hooks and strokes": swapping("bdfghlotz", "ɓđƒɠħłøŧƶ"),
    "struck through": lambda word, random: "".join(letter + "\u0336" for letter in word),
    "other invisibles": parting("\u200c", "\u2063", "\ufeff", "\u034f", "\u3164"),
    "other marks": parting("_", "*", "/", "·", " - ", "🔥"),
    "cut in two by a hy-phen": cut_in_two("-"),
    "other digits": swapping("bglz", "8912"),
    "ddoouubblleedd": lambda word, random: "".join(2 * letter for letter in word),
    "in brackets": swapping(ascii_lowercase, "".join(map(chr, range(0x249C, 0x24B6)))),
    "cut in two by a sp ace": cut_in_two(" "),
    "sawpped letters": lambda word, random: word[0] + word[2] + word[1] + word[3:],
}


def disguised(texts, way):
    """With every word of four letters or more disguised."""
    random = Random(0)
    return [WORD.sub(lambda word: way(word[0], random), text) for text in texts]
