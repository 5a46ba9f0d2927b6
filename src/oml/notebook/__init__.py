"""What OML4Py's notebooks find ready in their namespace."""

from oml.notebook.context import NotebookContext

z = NotebookContext()

__all__ = ["z"]
