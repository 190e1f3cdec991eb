"""Brown, Talbert and Talbert, The Uncertainty of Counterfactuals in Deep Learning."""
