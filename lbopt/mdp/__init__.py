"""The immutable sparse model, and planning in it."""
