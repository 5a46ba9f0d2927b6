"""Read data files as people save them.

A reader for each format copies the cells into a staging table. Each column's type is
then decided from all of its cells, in the same way for every format.
"""

from oml.engines.files.load import load_file
from oml.engines.files.options import ReadOptions

__all__ = ["ReadOptions", "load_file"]
