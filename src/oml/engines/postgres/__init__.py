"""The PostgreSQL engine. It needs no extension, and no right beyond reading."""
