"""Turns a frame into prepared blocks of rows for an algorithm."""
