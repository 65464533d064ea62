"""The regret lower bound of Tirinzoni, Pirotta and Lazaric."""
