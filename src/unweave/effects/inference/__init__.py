"""Step 4: from the fit to tests, q-values and checks."""
