"""Uncertainty-aware Counterfactual Explanations using Bayesian Neural Nets."""
