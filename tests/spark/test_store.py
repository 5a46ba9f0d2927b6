"""The folder that holds named models. It needs no Spark."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import oml
from oml.engines.spark.objects import FolderObjects


def test_any_name_is_safe_and_reading_makes_no_folder():
    store = FolderObjects("a/store")
    assert (store.names("model"), store.get("model", "x"), store.drop("model", "x")) == (
        [],
        None,
        False,
    )
    assert os.listdir() == []
    names = sorted(["../../up", "a/b", "NUL", "年" * 500, "line\nbreak\0", "."])
    assert all(store.add("model", name, name.encode()) for name in names)
    assert (store.names("model"), store.names("script")) == (names, [])
    assert [store.get("model", name.upper()) for name in names] == [(n, n.encode()) for n in names]
    assert (os.listdir(), os.listdir("a"), len(os.listdir("a/store"))) == (["a"], ["store"], 6)


def test_a_clash_has_one_winner():
    def add(content):
        return FolderObjects(None).add("model", "M", content)

    contents = [bytes([i]) * 100_000 for i in range(16)]
    with ThreadPoolExecutor(16) as pool:
        won = list(pool.map(add, contents))
    assert sum(won) == len(os.listdir("oml_store")) == 1
    assert FolderObjects(None).get("model", "m") == ("M", contents[won.index(True)])


@pytest.mark.parametrize(
    ("header", "message"), [(b'{"version": 2}\n', "Upgrade"), (b"\xff", "damaged")]
)
def test_a_newer_or_damaged_object_is_refused(header, message):
    store = FolderObjects(None)
    store.add("model", "M", b"")
    [file] = Path("oml_store").glob("*/*")
    file.write_bytes(header)
    with pytest.raises(oml.DatabaseError, match=message):
        store.get("model", "M")


def test_a_store_that_cannot_be_written_says_so():
    Path("file").touch()
    with pytest.raises(oml.DatabaseError, match="another folder as store="):
        FolderObjects("file").add("model", "M", b"")
