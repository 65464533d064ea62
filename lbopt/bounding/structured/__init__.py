"""What proves the sides of a bound under a structure in the Gaussian means."""
