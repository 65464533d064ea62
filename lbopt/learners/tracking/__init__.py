"""The learner that tracks the lower bound."""
