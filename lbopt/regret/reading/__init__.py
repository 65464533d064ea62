"""What a certificate says about its bound: why it holds, and how it moves."""
