"""How good a model is, and whom to contact."""
