"""Step 3: from sums to the coefficients and the variance components."""
