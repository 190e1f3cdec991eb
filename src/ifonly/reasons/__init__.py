"""Why a case lacks the outcome: the Shapley share of each column."""
