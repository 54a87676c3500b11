"""What a column of data means, whichever source its cells came from."""
