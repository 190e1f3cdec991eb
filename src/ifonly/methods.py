"""The papers' search methods, for `Explainer.explain(method=...)`, and tools to study them."""

from ifonly.research.tune import tune
from ifonly.research.unverified import unverified
from ifonly.search.published.gradient import Gradient
from ifonly.search.published.saliency import Saliency
from ifonly.search.published.wachter import Wachter

__all__ = ["Gradient", "Saliency", "Wachter", "tune", "unverified"]
