"""What a request must pass before any work is done for it."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from ipaddress import ip_address
from secrets import compare_digest
from typing import Any

from fastapi import HTTPException, Request
from starlette.requests import ClientDisconnect

from ifonly._util.threads import core_count
from ifonly.server import limits


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


async def check_host(request: Request) -> None:
    """Otherwise any web page could reach a local service, by pointing its own name at loopback."""
    host = request.headers.get("host", "")
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    if not is_loopback(name):
        raise HTTPException(400, "The Host header must be localhost or a loopback address.")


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

    async def run(self, work: Callable[[], Any]) -> Any:
        if not self._places:
            raise HTTPException(
                429,
                f"The queue of {limits.QUEUE} requests is full; try again in a moment.",
                {"Retry-After": "1"},
            )
        self._places -= 1
        try:
            return await asyncio.wrap_future(self._pool.submit(work))
        finally:
            self._places += 1
