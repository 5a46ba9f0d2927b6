"""How DuckDB finds a value among constants. A join would lose the order of the rows."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence

from oml.sql.expressions import Constant
from oml.sql.types import Type

Spell = Callable[[Constant], str]

# Up to so many are as quick to try in turn as to look up.
_MOST_TO_TRY = {Type.TEXT: 32, Type.INTEGER: 64}
_MOST_OTHERS_TO_TRY = 400
_MOST_BITS_A_NUMBER = 512
_FILTER_BITS_A_TEXT = 64
_MOST_FILTER_BITS = 2**22
_PROBE_SHIFTS = ("", " >> 21", " >> 42")
_MOST_EVICTIONS = 200


def is_long(constants: Sequence[Constant]) -> bool:
    """Whether the lookup reads its value more than once."""
    return len(constants) > _MOST_TO_TRY.get(constants[0].type, _MOST_OTHERS_TO_TRY)


def listed(constants: Sequence[Constant], spell: Spell) -> str:
    """A list. One literal is planned several times as fast as one for each value."""
    values = [constant.value for constant in constants]
    if constants[0].type is Type.INTEGER:
        return integers(values)
    if constants[0].type is Type.TEXT and all(v is not None and "|" not in v for v in values):
        return f"string_split({spell(Constant(Type.TEXT, '|'.join(values)))}, '|')"
    return f"[{', '.join(map(spell, constants))}]"


def index_in(constants: Sequence[Constant], value: str, spell: Spell) -> str:
    """The value's position, from 0; NULL if it is not there."""
    type_ = constants[0].type
    if type_ is Type.TEXT:
        value = f"CAST({value} AS VARCHAR)"  # a table that has not been seen may store an enum
    if not is_long(constants):
        return f"CAST(list_position({listed(constants, spell)}, {value}) - 1 AS BIGINT)"
    if type_ is Type.INTEGER:
        probes = _probes([constant.value for constant in constants], value)
        found = (f"WHEN {test} THEN {integers(places)}[{slot}]" for test, slot, places in probes)
        return f"CASE {' '.join(found)} END"
    if type_ is Type.TEXT and not any("\0" in constant.value for constant in constants):
        return _index_in_enum(constants, value, spell)
    places = sorted(range(len(constants)), key=lambda place: constants[place].value)
    test, found_at = _search([constants[place] for place in places], value, spell)
    return f"CASE WHEN {test} THEN {integers(places)}[{found_at}] END"


def is_in(constants: Sequence[Constant], value: str, spell: Spell) -> str:
    """NULL if the value is NULL."""
    values = [constant.value for constant in constants]
    # Not list_contains, which the planner turns into a join.
    if not is_long(constants) or constants[0].type is Type.TEXT:
        found = f"{index_in(constants, value, spell)} IS NOT NULL"
    elif constants[0].type is not Type.INTEGER:
        return _search(sorted(constants, key=lambda constant: constant.value), value, spell)[0]
    elif suit_bitmap(values):
        return in_bitmap(values, value)
    else:
        found = f"coalesce({' OR '.join(test for test, _, _ in _probes(values, value))}, FALSE)"
    return f"CASE WHEN {value} IS NOT NULL THEN {found} END"


def integers(values: Sequence[int | None]) -> str:
    fits = all(value is None or -(2**63) <= value < 2**63 for value in values)
    items = ",".join("NULL" if value is None else str(value) for value in values)
    return f"CAST('[{items}]' AS {'BIGINT' if fits else 'HUGEINT'}[])"


def _index_in_enum(constants: Sequence[Constant], value: str, spell: Spell) -> str:
    """A cast to an enum is a hash lookup, but each failure spells out the whole enum.

    So a Bloom filter keeps other values away. The planner builds it, since `hash` differs
    between versions, and views and exported SQL outlive them.
    """
    n_bits = min(1 << (len(constants) * _FILTER_BITS_A_TEXT).bit_length(), _MOST_FILTER_BITS)

    def bits_of(text: str) -> list[str]:
        # As bytes, the hash ignores a column's collation.
        return [f"CAST((hash(encode({text})){s}) & {n_bits - 1} AS INTEGER)" for s in _PROBE_SHIFTS]

    texts = listed(constants, spell)
    tests = (
        f"get_bit(list_aggregate(list_transform({texts}, lambda oml_text: {of_level}), "
        f"'bitstring_agg', 0, {n_bits - 1}), {of_value}) = 1"
        for of_level, of_value in zip(bits_of("oml_text"), bits_of(value), strict=True)
    )
    # Inside a branch, the cast would be tried on the whole dictionary of a compressed column.
    likely = f"CASE WHEN {' AND '.join(tests)} THEN {value} END"
    enum = f"ENUM({', '.join(map(spell, constants))})"
    return f"CAST(enum_code(TRY_CAST({likely} AS {enum})) AS BIGINT)"


def _probes(numbers: Sequence[int], value: str) -> Iterator[tuple[str, str, list[int | None]]]:
    """For each table of a cuckoo hash: the test, the slot's SQL, and the position in each slot."""
    for places in _cuckoo_tables(numbers):
        if any(place is not None for place in places):
            size = len(places)
            slot = f"CAST(({value} % {size} + {size}) % {size} + 1 AS BIGINT)"
            held = integers([None if place is None else numbers[place] for place in places])
            yield f"{held}[{slot}] = {value}", slot, places


def _cuckoo_tables(numbers: Sequence[int]) -> list[list[int | None]]:
    """Two tables of positions. In one of them, each number is at its remainder by the length."""
    least = len(numbers)
    while True:
        least += least // 4
        primes = (n for n in itertools.count(least) if all(n % d for d in _divisors_to_try(n)))
        tables: list[list[int | None]] = [[None] * next(primes) for _ in range(2)]
        if all(_insert(tables, numbers, place) for place in range(len(numbers))):
            return tables


def _divisors_to_try(number: int) -> range:
    return range(2, math.isqrt(number) + 1)


def _insert(tables: list[list[int | None]], numbers: Sequence[int], place: int) -> bool:
    for turn in range(_MOST_EVICTIONS):
        table = tables[turn % 2]
        slot = numbers[place] % len(table)
        evicted, table[slot] = table[slot], place
        if evicted is None:
            return True
        place = evicted
    return False


def _search(ordered: Sequence[Constant], value: str, spell: Spell) -> tuple[str, str]:
    """A binary search: whether it finds the value, and where, from 1."""
    values = listed(ordered, spell)
    steps = integers([2**power for power in reversed(range(len(ordered).bit_length()))])
    onward = f"lambda place, step: if({values}[place + step] <= {value}, place + step, place)"
    found_at = f"list_reduce({steps}, {onward}, 1)"
    return f"({values}[{found_at}] = {value})", found_at


def suit_bitmap(numbers: Sequence[int]) -> bool:
    return max(numbers) - min(numbers) < _MOST_BITS_A_NUMBER * len(numbers)


def in_bitmap(numbers: Sequence[int], value: str) -> str:
    low, high = min(numbers), max(numbers)
    bits = bytearray((high - low) // 8 + 1)
    for number in numbers:
        bits[(number - low) // 8] |= 0x80 >> (number - low) % 8
    bit = f"get_bit(CAST(unhex('{bits.hex()}') AS BIT), CAST({value} - ({low}) AS INTEGER))"
    return f"if({value} < {low} OR {value} > {high}, FALSE, {bit} = 1)"
