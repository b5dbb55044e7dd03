"""Serving a site over HTTP, to this machine alone unless told otherwise."""

import errno
import ipaddress
import re
import socket
from collections.abc import Callable
from functools import partial

import uvicorn
from starlette.applications import Starlette
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ir_lab.core.errors import UserError
from ir_lab.report.explorer.site import PAGES, Site
from ir_lab.report.pages import environment

_POLICY = "Content-Security-Policy"
_HEADERS = {
    _POLICY: "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
# The report is the study's file, which anyone may have written. Sandboxed, it cannot read a page.
_REPORT_POLICY = (
    "sandbox allow-scripts allow-downloads; default-src 'none'; style-src 'unsafe-inline'; "
    "script-src 'unsafe-inline'; img-src data: blob:; font-src data:; form-action 'none'; "
    "base-uri 'none'; frame-ancestors 'none'"
)
_ASSETS = {
    "explorer.css": "text/css",
    "explorer.js": "text/javascript",
    "icon.svg": "image/svg+xml",
}


def listen(host: str, port: int) -> socket.socket:
    """Port 0 takes any that is free."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host or "127.0.0.1", port), family=family)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            cause = f"port {port} is in use; give another with --port, or --port 0 for a free one"
            raise UserError(cause) from None
        raise UserError(f"cannot listen on {host}, port {port}: {error.strerror}") from None
    # Otherwise a page's body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    if ipaddress.ip_address(host).is_unspecified:
        host = "localhost"
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"


def is_private(listener: socket.socket) -> bool:
    return ipaddress.ip_address(listener.getsockname()[0]).is_loopback


def server(site: Site, listener: socket.socket, host: str) -> uvicorn.Server:
    """Start it with `run([listener])`. `host` is what was given to `listen`."""
    app = _guarded(_application(site), partial(_is_ours, name=host, private=is_private(listener)))
    options = {"lifespan": "off", "ws": "none", "proxy_headers": False, "access_log": False}
    return uvicorn.Server(uvicorn.Config(app, log_config=None, **options))  # type: ignore[arg-type]


def _is_ours(header: str, *, name: str, private: bool) -> bool:
    """Another site can point its own name at this machine, and then read the pages as its own.

    >>> [_is_ours(h, name="::1", private=True) for h in ("[::1]:80", "localhost.example", "")]
    [True, False, False]
    """
    match = re.fullmatch(r"(?:\[([^]]+)\]|([^:]+))(?::\d+)?", header.lower())
    host = match and (match[1] or match[2])
    try:
        return ipaddress.ip_address(host or "").is_loopback or not private
    except ValueError:
        return host in ("localhost", name.lower())


def _guarded(app: ASGIApp, is_ours: Callable[[str], bool]) -> ASGIApp:
    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                for name, value in _HEADERS.items():
                    MutableHeaders(scope=message).setdefault(name, value)
            await send(message)

        refusal = PlainTextResponse("Use the address that ir-lab serve printed.\n", 400)
        is_welcome = is_ours(Headers(scope=scope).get("host", ""))
        await (app if is_welcome else refusal)(scope, receive, with_headers)

    return guarded


def _application(site: Site) -> Starlette:
    """No route takes a file's name from a request."""

    def page(path: str) -> Route:
        return Route(path, lambda request: HTMLResponse(site.page(path, request.query_params)))

    def asset(name: str) -> Route:
        text = environment(__package__).get_template(name).render()
        return Route(f"/{name}", lambda request: Response(text, media_type=_ASSETS[name]))

    def report(request: Request) -> Response:
        if path := site.report():
            return HTMLResponse(path.read_bytes(), headers={_POLICY: _REPORT_POLICY})
        return missing(request, None)

    def missing(request: Request, error: object) -> Response:
        return HTMLResponse(site.fault_page("there is no such page"), 404)

    def mistaken(request: Request, error: Exception) -> Response:
        return HTMLResponse(site.fault_page(str(error)), 400)

    routes = [
        *map(page, PAGES),
        *map(asset, _ASSETS),
        Route("/complete", lambda request: JSONResponse(site.completions(request.query_params))),
        Route("/report.html", report),
    ]
    return Starlette(routes=routes, exception_handlers={404: missing, UserError: mistaken})
