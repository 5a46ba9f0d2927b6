"""Parquet files, which are read in place."""

import glob
import os
from dataclasses import dataclass

import pyarrow as pa

from oml.engines.files.load import expand
from oml.engines.files.options import ReadOptions
from oml.engines.files.staging import literal


def is_parquet(path: str) -> bool:
    return path.lower().endswith((".parquet", ".pq"))


@dataclass(frozen=True)
class ParquetFiles:
    files: tuple[str, ...]
    # The files' own names of their columns; DuckDB would rename `A` beside `a`.
    names: tuple[str, ...]
    stamps: tuple[tuple[int, int], ...]

    @classmethod
    def at(cls, path: str, options: ReadOptions) -> "ParquetFiles":
        import pyarrow.parquet

        options.refuse(options.given(), "a Parquet file")
        files = tuple(map(os.path.abspath, expand(path)))
        try:
            first, *others = (pyarrow.parquet.read_schema(file).names for file in files)
        except pa.ArrowInvalid as error:
            raise ValueError(f"{path} is not a whole Parquet file: {error}") from error
        # Columns are matched without regard to case, so `a` and `A` must keep their places.
        any_order = len({name.lower() for name in first}) == len(first)
        for file, own in zip(files[1:], others, strict=True):
            if own != first and not (any_order and sorted(own) == sorted(first)):
                raise ValueError(f"{file} does not have the same columns as {files[0]}.")
        return cls(files, tuple(first), _stamps(files))

    @property
    def sql(self) -> str:
        """For DuckDB's FROM. The stamp keeps two readings of a rewritten file apart."""
        listed = ", ".join(literal(glob.escape(file)) for file in self.files)
        # By name, so that a column is widened to hold every file's values rather than rounded.
        options = f"union_by_name = true, hive_partitioning = {self._folders_are_columns()}"
        return f"read_parquet([{listed}], {options}) /* {hash(self.stamps)} */"

    def _folders_are_columns(self) -> bool:
        """True if the files lie in different `key=value` folders, and no key hides a column."""
        folders = [{part for part in file.split(os.sep)[:-1] if "=" in part} for file in self.files]
        keys = {part.partition("=")[0].lower() for parts in folders for part in parts}
        differ = any(parts != folders[0] for parts in folders)
        return differ and keys.isdisjoint(map(str.lower, self.names))

    def check_unchanged(self) -> None:
        for file, then, now in zip(self.files, self.stamps, _stamps(self.files), strict=True):
            if then != now:
                raise ValueError(f"{file} has changed since it was read. Read it again.")


def _stamps(files: tuple[str, ...]) -> tuple[tuple[int, int], ...]:
    return tuple((stat.st_size, stat.st_mtime_ns) for stat in map(os.stat, files))
