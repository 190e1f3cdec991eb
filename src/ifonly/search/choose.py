"""Which search suits which models. JAX is imported only for one that needs it."""

from typing import Any

from ifonly.search.blackbox.searcher import BlackBoxSearcher
from ifonly.search.searcher import Searcher
from ifonly.search.trees.searcher import TreeSearcher, can_search
from ifonly.verify.verifier import Verifier


def searcher_for(verifier: Verifier, seed: int, method: Any = None, guides: Any = None) -> Searcher:
    """`method` is a published one, which follows the gradients of `guides`."""
    if method is not None:
        from ifonly.search.published.walk import PublishedSearcher

        return PublishedSearcher(method, guides, seed)
    if can_search(verifier):
        return TreeSearcher(seed)
    if (networks := verifier.draws.differentiable()) is not None:
        from ifonly.search.gradient.searcher import GradientSearcher

        return GradientSearcher(networks, seed)
    return BlackBoxSearcher(seed)
