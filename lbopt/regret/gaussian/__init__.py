"""Gaussian rewards with known transitions: a master over cuts, a search for cuts, a proof."""
