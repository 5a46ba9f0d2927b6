"""How each engine spells SQL."""

from oml.sql.dialects.base import Dialect
from oml.sql.dialects.duck import DuckDB
from oml.sql.dialects.postgres import Postgres
from oml.sql.dialects.spark import Spark

DIALECTS: dict[str, Dialect] = {"duckdb": DuckDB(), "postgres": Postgres(), "spark": Spark()}

__all__ = ["DIALECTS", "Dialect", "DuckDB", "Postgres", "Spark"]
