"""Long jobs announce their progress here; a front end decides whether to show it."""

from collections.abc import Callable
from contextvars import ContextVar

Advance = Callable[[int], None]

listener: ContextVar[Callable[[str, int], Advance] | None] = ContextVar("listener", default=None)


def start(description: str, total: int) -> Advance:
    """Begin a job of `total` units. The function returned may be called from any thread."""
    listen = listener.get()
    return listen(description, total) if listen else lambda _: None
