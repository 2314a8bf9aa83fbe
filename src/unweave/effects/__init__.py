"""Total effects, as one regression with variance components. `model.py` states it, and `estimate.py` runs its steps."""
