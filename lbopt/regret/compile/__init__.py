"""The bound as a complete CVXPY program."""
