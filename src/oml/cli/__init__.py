"""The `oml` command."""
