"""Many solves at once: sweeps, and benchmarks of the back ends."""
