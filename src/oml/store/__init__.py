"""The catalog of what users store in the database."""
