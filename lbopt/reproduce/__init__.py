"""The papers' statements, recomputed."""
