"""Step 1: what is kept of the matrix as its blocks pass."""
