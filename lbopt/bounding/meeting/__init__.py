"""The search that decides the heaviest node first, and bounds how the rest of the mass meets."""
