"""Other libraries' models, read into the arguments of `MDP`."""
