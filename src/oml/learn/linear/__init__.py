"""Model matrices, and the models that are linear in them."""

from oml.learn.linear.design import Design, Role, find_design
from oml.learn.linear.matrix import Matrix, symmetric
from oml.learn.linear.packing import Layout

__all__ = ["Design", "Layout", "Matrix", "Role", "find_design", "symmetric"]
