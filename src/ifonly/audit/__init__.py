"""Anyone's counterfactuals through the verifier."""
