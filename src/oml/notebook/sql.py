"""Runs `%sql` and `%script` paragraphs."""

import warnings
from collections.abc import Callable
from contextlib import suppress

from oml.notebook.forms import with_defaults
from oml.notebook.outputs import MAX_ROWS, Output, Table


class Skipped(Exception):
    """The paragraph is not one that can run here. The message says why."""


def run_sql(source: str, show: Callable[[Output], None]) -> None:
    from oml import oracle_sql
    from oml.oracle_sql.cursors import Connection, Cursor

    statements, n_done = oracle_sql.statements(with_defaults(source)), 0
    try:
        # Half of a script can do harm: a block that copies rows, say, and then a DELETE.
        for statement in statements:
            _refuse_if_unsupported(statement)
        with Cursor(Connection("oracle"), most_rows=MAX_ROWS + 1) as cursor:
            for statement in statements:
                cursor.execute(statement)
                if cursor.description:
                    rows = cursor.fetchall()
                    cells = [["" if value is None else value for value in row] for row in rows]
                    show(Table.of([column[0] for column in cursor.description], cells))
                n_done += 1
    except oracle_sql.Unsupported as error:
        if n_done:
            raise oracle_sql.Unsupported(f"In statement {n_done + 1}: {error}") from error
        raise Skipped(str(error)) from error


def _refuse_if_unsupported(statement: str) -> None:
    """As far as its text tells. A mistake is reported when its turn comes."""
    from oml.oracle_sql import parsing, plsql, scripts

    with suppress(ValueError), warnings.catch_warnings(action="ignore"):
        if scripts.is_block(scripts.only_statement(statement)):
            plsql.run_block(statement)  # the blocks that it accepts have no effect
        else:
            parsing.parse(statement)
