"""Immutable fitted models: they score a batch, become an expression, and are saved and loaded."""

from oml.learn.jit import on_compile
from oml.progress import announce_compilation

on_compile(announce_compilation)
