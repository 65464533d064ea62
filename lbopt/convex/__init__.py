"""Compiled programs and their back ends. Only `backends` calls a CVXPY solver."""
