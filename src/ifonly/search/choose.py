"""Which search suits which draws. A search's libraries are imported only when it is chosen."""

from typing import Any

from ifonly.draws.base import Draws
from ifonly.errors import InputError
from ifonly.search.blackbox.searcher import BlackBoxSearcher
from ifonly.search.searcher import Searcher


def searcher_for(draws: Draws, method: Any, seed: int) -> Searcher:
    """`method` is a published one, or None."""
    if method is not None:
        from ifonly.search.published.walk import PublishedSearcher

        return PublishedSearcher(method, networks_for_a_method(draws), seed)
    if (networks := draws.differentiable()) is not None:
        from ifonly.search.gradient.searcher import GradientSearcher

        return GradientSearcher(networks, seed)
    return BlackBoxSearcher(seed)


def networks_for_a_method(draws: Draws) -> Any:
    if (networks := draws.differentiable()) is None:
        raise InputError(f'{draws.description} have no gradients; use method="auto".')
    return networks
