from oml.sql.dialects.base import Dialect


class Postgres(Dialect):
    pass
