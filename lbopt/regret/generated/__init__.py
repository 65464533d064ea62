"""The bound as a CVXPY program whose information constraints are found as they are needed."""
