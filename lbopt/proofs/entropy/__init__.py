"""Exact values of policies and dual bounds for the entropy objectives, and their checks."""
