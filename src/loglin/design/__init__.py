"""The products X b, X'r and X'WX without X, and the coding of coefficients."""
