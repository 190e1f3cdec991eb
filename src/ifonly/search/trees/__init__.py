"""The search for tree ensembles and linear models, and proofs about them."""
