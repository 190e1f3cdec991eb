"""Starting the service: checks first, then compiling, and only then listening."""

import logging
import socket
from collections.abc import Callable
from typing import Any

import numpy as np
import uvicorn

from ifonly import asking
from ifonly.errors import InputError
from ifonly.explainer import Explainer
from ifonly.models import tiles
from ifonly.report.export import as_records
from ifonly.search.default import warm_up
from ifonly.search.problem import pose
from ifonly.server import describing, guards, limits
from ifonly.server.app import create_app
from ifonly.tables.target import ClassTarget

SHORTEST_TOKEN = 8
_MOST_CONNECTIONS = 256


def claim(host: str, port: int, token: str | None) -> socket.socket:
    """Bound, so that a busy port shows at once, but not yet listening."""
    if not token and not guards.is_loopback(host):
        raise InputError(
            f"Other machines could reach --host {host!r}, so it needs a token; set IFONLY_TOKEN, "
            "or leave --host out to serve this machine alone."
        )
    if token and (len(token) < SHORTEST_TOKEN or not (token.isascii() and token.isprintable())):
        raise InputError(f"The token must have at least {SHORTEST_TOKEN} plain characters.")
    # With the protocol named, asyncio turns off Nagle's delay of small replies.
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    bound = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    try:
        bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        bound.bind((host, port))
    except (OSError, OverflowError) as error:
        bound.close()
        raise InputError(
            f"Cannot listen on port {port} of {host} ({error}); choose another --port or --host."
        ) from error
    return bound


def serve(
    explainer: Explainer,
    data: Any,
    bound: socket.socket,
    token: str | None,
    say: Callable[[str], None],
) -> None:
    cases = [] if data is None else _offered(explainer, data, say)
    say("Compiling.")
    _compile(explainer)
    host, port = bound.getsockname()[:2]
    app = create_app(explainer, cases, token=token, loopback=guards.is_loopback(host))
    # Its own log would hold each address asked for, in which a client may put anything.
    config = uvicorn.Config(
        app, log_level="warning", access_log=False, timeout_graceful_shutdown=1, lifespan="off"
    )
    logging.getLogger("ifonly").setLevel(logging.INFO)
    bound.listen(_MOST_CONNECTIONS)
    say(f"Ready at http://{f'[{host}]' if ':' in host else host}:{port}/ (Ctrl-C stops it).")
    uvicorn.Server(config).run([bound])


def _offered(explainer: Explainer, data: Any, say: Callable[[str], None]) -> list[dict[str, Any]]:
    """Only the columns that are read, in the model's own spelling."""
    model = explainer._model
    table = model.open(data)
    if len(table) > limits.ROWS:
        say(f"The page offers the first {limits.ROWS:,} of the {len(table):,} cases.")
    table = table.take(np.arange(min(len(table), limits.ROWS)))
    codes, complaints = model.schema.read(table)
    if complaints:
        say(
            "Cells that cannot be read are offered as missing, as in "
            f"{table.place(min(complaints))}."
        )
    cases = [
        {
            c.name: None if np.isnan(code) else c.value(code)
            for c, code in zip(model.schema.columns, row, strict=True)
        }
        for row in codes.tolist()
    ]
    for name in describing.extra_names(model):
        for case, cell in zip(cases, as_records(table.column(name).to_frame(name)), strict=True):
            case |= cell
    return cases


def _compile(explainer: Explainer) -> None:
    """Whatever a request could be the first to need, for every size of tile."""
    model = explainer._model
    case = describing.typical_case(model) | getattr(model.fingerprint, "spare_cells", {})
    target, plausible = model.target, model.sample is not None
    desired = (
        target.classes[0]
        if isinstance(target, ClassTarget)
        else {target.names[0]: (target.centre[0], None)}
    )
    explainer.audit(case, desired, plausible=plausible)
    explainer.explain(case, desired, plausible=plausible)
    verifier = asking.verifier_for(model, rules=None, confidence="auto", plausible=plausible)
    for rows in (tiles.SMALL, tiles.TILE, tiles.LARGE):
        cases = asking.read_cases(model, [case] * rows, desired, model.threshold).readable()
        warm_up(pose(verifier, cases, lambda: False))
