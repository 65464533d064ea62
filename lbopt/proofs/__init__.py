"""Certificates, and checks of them that use the model alone. Nothing here calls a solver."""
