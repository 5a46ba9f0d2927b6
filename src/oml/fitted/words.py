"""Free text as numbers: a TF-IDF weight for each known word."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

# Chinese and Japanese are written without spaces, so there each character is a word.
_UNSPACED = r"([\p{Han}\p{Hiragana}\p{Katakana}])"
_BETWEEN_WORDS_PAST_ASCII = r"[^\pL\pN\pM\x00-\x7f]+"
# For bytes of UTF-8: ASCII in upper case, with a space for what is no letter or digit.
_PLAIN = bytes(byte if byte > 127 or chr(byte).isalnum() else 32 for byte in range(256)).upper()


def words_of(texts: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """Each word of the texts, in upper case, and the place of its text. Some are empty."""
    if not pc.all(pc.string_is_ascii(texts), min_count=0).as_py():
        texts = pc.replace_substring_regex(pc.utf8_normalize(texts, "NFKC"), _UNSPACED, r" \1 ")
        texts = pc.replace_substring_regex(pc.utf8_upper(texts), _BETWEEN_WORDS_PAST_ASCII, " ")
    # Splitting by a regular expression is several times slower. The copy drops others' bytes.
    texts = pa.concat_arrays([texts.cast(pa.large_string())])
    *places, content = texts.buffers()
    plain = pa.py_buffer(content.to_pybytes().translate(_PLAIN))
    texts = pa.Array.from_buffers(texts.type, len(texts), [*places, plain])
    lists = pc.ascii_split_whitespace(texts)
    return lists.flatten(), pc.list_parent_indices(lists).to_numpy()


class Vocabulary:
    """`rarities` are the inverse document frequencies of all the words of one column."""

    def __init__(self, words: Sequence[str], rarities: Sequence[float]) -> None:
        self._words, self._rarities = pa.array(words, pa.large_string()), np.array(rarities)

    def weights(self, texts: pa.Array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The text, word and weight of each pair that occurs. A text's weights have length 1."""
        found, rows = words_of(texts)
        words = pc.index_in(found, self._words).fill_null(-1).to_numpy()
        pairs, counts = np.unique((rows * len(self._words) + words)[words >= 0], return_counts=True)
        rows, words = np.divmod(pairs, len(self._words))
        weights = counts * self._rarities[words]
        return rows, words, weights / np.sqrt(np.bincount(rows, weights**2))[rows]
