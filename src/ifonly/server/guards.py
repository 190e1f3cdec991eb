"""What a request must pass before any work is done for it."""

import asyncio
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from ipaddress import ip_address
from secrets import compare_digest
from threading import Event
from typing import Any

from fastapi import HTTPException, Request
from starlette.requests import ClientDisconnect
from uvicorn.protocols.http.h11_impl import H11Protocol

from ifonly._util.threads import core_count, run_until
from ifonly.server import limits


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


def host_name(header: str) -> str:
    """Without any port."""
    name = header[1:].partition("]")[0] if header.startswith("[") else header.partition(":")[0]
    return name.lower()


def host_check(allowed: Collection[str]) -> Callable[[Request], Any]:
    """Otherwise any web page could reach a local service, by pointing its own name at loopback."""
    names = set(map(host_name, allowed))

    async def check(request: Request) -> None:
        name = host_name(request.headers.get("host", ""))
        if not (is_loopback(name) or name in names):
            raise HTTPException(
                400,
                "The Host header must be localhost or a loopback address. Behind a proxy, start "
                "the service with --allow-host and the name that clients use.",
            )

    return check


def token_check(token: str | None) -> Callable[[Request], Any]:
    async def check(request: Request) -> None:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if token and not (
            scheme.lower() == "bearer" and compare_digest(given.encode(), token.encode())
        ):
            raise HTTPException(
                401,
                "Send the service's token, in the header 'Authorization: Bearer TOKEN'.",
                {"WWW-Authenticate": "Bearer"},
            )

    return check


class Connection(H11Protocol):
    """Uvicorn alone would wait for ever for the rest of a header."""

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._timer = self._await_header()

    def on_response_complete(self) -> None:
        self._timer.cancel()
        self._timer = self._await_header()
        super().on_response_complete()

    def _await_header(self) -> asyncio.TimerHandle:
        last = self.cycle  # which the next whole header replaces

        def close() -> None:
            if self.cycle is last:
                self.transport.close()

        return self.loop.call_later(limits.SECONDS_TO_SEND, close)


async def read_body(request: Request) -> bytes:
    # A page on another site cannot send this type without asking first.
    if (
        request.headers.get("content-type", "").partition(";")[0].strip().lower()
        != "application/json"
    ):
        raise HTTPException(415, "Send JSON, with the header 'Content-Type: application/json'.")
    too_large = HTTPException(
        413,
        f"The body is over the limit of {limits.BODY_BYTES:,} bytes; send fewer cases at a time.",
    )
    if float(request.headers.get("content-length", 0)) > limits.BODY_BYTES:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(limits.SECONDS_TO_SEND):
            async for chunk in request.stream():
                body += chunk
                if len(body) > limits.BODY_BYTES:
                    raise too_large
    except (TimeoutError, ClientDisconnect):
        raise HTTPException(408, "The body did not arrive in time; send it again.") from None
    return bytes(body)


class Queue:
    """Work runs off the event loop, which stays free for /health."""

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(core_count())
        self._places = core_count() + limits.QUEUE

    async def run(self, work: Callable[[], Any], request: Request) -> Any:
        """The request's body has been read, so all that can still come is that it hangs up."""
        if not self._places:
            raise HTTPException(
                429,
                f"The queue of {limits.QUEUE} requests is full; try again in a moment.",
                {"Retry-After": "1"},
            )
        self._places -= 1
        abandoned = Event()
        job = asyncio.wrap_future(self._pool.submit(run_until, abandoned, work))
        hung_up = asyncio.ensure_future(request.receive())
        try:
            await asyncio.wait([job, hung_up], return_when=asyncio.FIRST_COMPLETED)
            if not job.done():
                raise HTTPException(499, "The client hung up.")  # nginx's status, for the log
            return job.result()
        finally:
            job.cancel()
            hung_up.cancel()
            abandoned.set()
            self._places += 1
