"""Typed, immutable plans and expressions, and their translation to SQL."""
