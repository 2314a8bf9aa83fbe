"""Step 2: which columns of the annotations are covariates, and which are replicates."""
