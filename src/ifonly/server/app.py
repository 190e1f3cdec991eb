"""The routes."""

import json
import logging
from collections.abc import Callable, Collection
from functools import partial
from importlib.resources import files
from time import perf_counter
from traceback import format_exc
from typing import Any

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request, Response

from ifonly import __version__
from ifonly.draws.own_model import ModelError
from ifonly.errors import IfonlyError
from ifonly.model.fitted import Fitted
from ifonly.server import answers, bodies, guards, openapi

_PAGE_FILES = {
    "/": ("index.html", "text/html"),
    "/page/page.css": ("page.css", "text/css"),
    "/page/page.js": ("page.js", "text/javascript"),
    "/page/form.js": ("form.js", "text/javascript"),
    "/page/dom.js": ("dom.js", "text/javascript"),
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}

_logger = logging.getLogger("ifonly")


def create_app(
    fitted: Fitted,
    cases: list[dict[str, Any]],
    *,
    token: str | None,
    loopback: bool,
    allowed_hosts: Collection[str] = (),
    root_path: str = "",
) -> FastAPI:
    """`cases` are those that the page offers."""
    app = FastAPI(
        title="ifonly",
        version=__version__,
        docs_url=None,  # those pages load scripts from elsewhere
        redoc_url=None,
        openapi_url=None,  # it names the columns, so it goes behind the token
        dependencies=[Depends(guards.host_check(allowed_hosts))] * loopback,
        root_path=root_path,
        servers=[{"url": root_path}] if root_path else None,
    )
    queue = guards.Queue()
    guarded = APIRouter(dependencies=[Depends(guards.token_check(token))])

    def posted(path: str, answer: Callable[[Fitted, bytes], Any]) -> Callable[..., Any]:
        async def respond(request: Request) -> Response:
            body, start, status = await guards.read_body(request), perf_counter(), 200
            try:
                return await queue.run(partial(_reply, answer, fitted, body), request)
            except HTTPException as refusal:
                status = refusal.status_code
                raise
            finally:
                _logger.info("POST %s %d %.0f ms", path, status, 1e3 * (perf_counter() - start))

        return respond

    for name, answer, body, key in (
        ("predict", answers.predict, bodies.Predict, "predictions"),
        ("explain", answers.explain, bodies.Explain, "answers"),
        ("audit", answers.audit, bodies.Audit, "verdicts"),
    ):
        path, described = f"/v1/{name}", openapi.operation(fitted, body, key)
        guarded.post(path, name=name, operation_id=name, openapi_extra=described)(
            posted(path, answer)
        )
    guarded.post("/page/report", include_in_schema=False)(posted("/page/report", answers.report))
    guarded.get("/v1/schema", name="schema", operation_id="schema")(
        _fixed(_json(openapi.schema(fitted)))
    )
    guarded.get("/page/cases", include_in_schema=False)(_fixed(_json(cases)))

    @guarded.get("/openapi.json", include_in_schema=False)
    async def document() -> Response:
        bearer = {
            "components": {"securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
            "security": [{"token": []}],
        }
        return _json(app.openapi() | (bearer if token else {}))

    app.include_router(guarded)
    app.get("/health", name="health", operation_id="health", openapi_extra={"security": []})(
        _fixed(_json({"status": "ready"}))
    )
    for path, (file, kind) in _PAGE_FILES.items():
        content = (files("ifonly.server") / "page" / file).read_bytes()
        app.get(path, include_in_schema=False)(_fixed(Response(content, 200, _HEADERS, kind)))
    return app


def _reply(answer: Callable[[Fitted, bytes], Any], fitted: Fitted, body: bytes) -> Response:
    try:
        return _json(answer(fitted, body))
    except HTTPException:
        raise
    except ModelError as error:
        _logger.error("%s", error)
        raise HTTPException(500, "The service's model failed; its log says why.") from None
    except IfonlyError as error:
        raise HTTPException(422, str(error)[:2_000]) from None
    except Exception:
        _logger.error("A request failed unexpectedly.")
        for line in format_exc().splitlines():
            _logger.error("%s", line)
        raise HTTPException(500, "The service failed; its log says why.") from None


def _json(content: Any) -> Response:
    return Response(json.dumps(content, default=str), 200, _HEADERS, "application/json")


def _fixed(response: Response) -> Callable[[], Any]:
    async def respond() -> Response:
        return Response(response.body, 200, _HEADERS, response.media_type)

    return respond
