"""Model files and saved results."""
