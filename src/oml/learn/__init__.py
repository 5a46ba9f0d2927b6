"""Algorithms on arrays. Imports nothing else of ours."""
