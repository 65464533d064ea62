"""The bound under limits on the visits."""
