"""What every other package needs: errors, option checks, clocks and tables."""
