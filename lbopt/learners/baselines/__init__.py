"""The learners that papers compare with."""
