"""Engines run plans. They know no algorithm, and only here are database drivers imported."""
