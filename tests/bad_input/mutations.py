"""Hypothesis strategies that damage a sound document a little."""

import copy

from hypothesis import strategies as st

ODD_VALUES = [
    *(None, True, 0, -1, 1, 3, 255, 2**31, 10**30, 0.0, -0.5, 1e-320, 0.5, 1e308, float("nan")),
    *("", " ", "x", "../escaped", "/escaped", "a/../../b", "~nobody-at-all/x", "a\0b", "\x1b[2J"),
    *("\ud800", "[red]{0}%s", "ب" * 300, [], [[]], [0], [""], {}, {"": {}}),
]


def places_in(document, at=()):
    """Of a long list, the first two items stand for all."""
    if isinstance(document, dict | list):
        for key in document if isinstance(document, dict) else range(min(2, len(document))):
            yield (*at, key)
            yield from places_in(document[key], (*at, key))


def value_at(document, place):
    for key in place:
        document = document[key]
    return document


@st.composite
def mutated(draw, sound, odd=ODD_VALUES):
    """One or two values are replaced, dropped, doubled or renamed."""
    document, random = copy.deepcopy(sound), draw(st.randoms(use_true_random=True))
    for _ in range(random.choice((1, 1, 2))):
        if not (places := list(places_in(document))):
            break
        *above, key = random.choice(places)
        holder = value_at(document, above)
        # Most get a value of their own type, as one of another is refused at the door.
        values = [*odd, *(value_at(document, each) for each in random.choices(places, k=9))]
        alike = [each for each in values if type(each) is type(holder[key])]
        change = random.choice(("alike",) * 6 + ("any", "drop", "double"))
        if change == "drop":
            del holder[key]
        elif change == "double" and isinstance(holder, list):
            holder.append(copy.deepcopy(holder[key]))
        elif change == "double":
            holder[random.choice([each for each in odd if isinstance(each, str)])] = holder.pop(key)
        else:
            holder[key] = copy.deepcopy(
                random.choice(alike if change == "alike" and alike else odd)
            )
    return document


@st.composite
def spliced(draw, sound):
    """Bytes with a stretch cut out, repeated or written over."""
    random = draw(st.randoms(use_true_random=True))
    start = random.randrange(random.choice((min(len(sound), 80), len(sound))))
    end = start + random.choice((0, 1, 1, 3, 200, len(sound)))
    marks = (b"", b'"', b",", b";", b"\t", b"\n", b"\r", b"\0", b"\xff", b"-", b"9e999", b"nan")
    inserted = random.choice((*marks, b"../", b"/", b"9" * 5000, b"x" * 300, 2 * sound[start:end]))
    return sound[:start] + inserted + sound[end:]
