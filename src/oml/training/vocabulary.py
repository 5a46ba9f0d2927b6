"""Chooses the words of a column of free text."""

import math
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from oml.fitted.attribute import Attribute, Kind
from oml.fitted.words import words_of

# English words that say little of a subject. "No" and "not" stay: in a review they say much.
_STOP_WORDS = """
    a about after all also am an and any are as at be because been before being both but by can
    could d did do does each for from had has have he her here him his how i if in into is it its
    just ll m me more my of on or other our re s she should so some such than that the their them
    then there these they this those to too up us ve was we were what when where which while who
    why will with would you your
""".upper().split()


class TextOptions(NamedTuple):
    max_words: int
    min_documents: int


def word_attributes(name: str, texts: pa.ChunkedArray, options: TextOptions) -> list[Attribute]:
    """The words that most texts have, in alphabetical order."""
    found, rows = words_of(texts.combine_chunks())
    found = found.dictionary_encode()
    words = found.dictionary.to_pylist()
    # With counts, NumPy sorts; without, it hashes, which is several times slower.
    pairs, _ = np.unique(rows * len(words) + found.indices.to_numpy(), return_counts=True)
    n_documents = np.bincount(pairs % max(1, len(words))).tolist()
    unwanted = {"", *_STOP_WORDS}
    ranked = sorted(
        (-count, word)
        for word, count in zip(words, n_documents, strict=True)
        if count >= options.min_documents and word not in unwanted
    )
    kept = sorted((word, -negated) for negated, word in ranked[: options.max_words])
    return [
        Attribute(name, Kind.WORD, subname=word, rarity=1 + math.log((1 + len(texts)) / (1 + n)))
        for word, n in kept
    ] or [Attribute(name, Kind.EMPTY)]
