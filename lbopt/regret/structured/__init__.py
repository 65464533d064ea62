"""The bound under a structure in the Gaussian means."""
