"""A language model's raw answers."""
