from oml.sql.dialects.base import Dialect


class Spark(Dialect):
    pass
