"""The papers' search methods, for `Explainer.explain(method=...)`, and tools to study them."""

from ifonly.proposing import unverified
from ifonly.search.published.gradient import Gradient
from ifonly.search.published.saliency import Saliency
from ifonly.search.published.wachter import Wachter
from ifonly.tuning import tune

__all__ = ["Gradient", "Saliency", "Wachter", "tune", "unverified"]
