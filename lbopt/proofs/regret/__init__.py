"""Both sides of the regret bound, checked from the model. docs/lower-bound.md has the proofs."""
