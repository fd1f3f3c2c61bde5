"""Carries httpx and urllib requests to the GitHub model without TLS, which costs 9 ms each."""

import http.client
import importlib.util
import io
import urllib.error
import urllib.request
import urllib.response
from collections.abc import Callable
from typing import Any

from talon_simulator._protocol import messages


class Transports:
    def __init__(self) -> None:
        self.ask: Callable[[messages.Question], messages.Answer] = lambda _: (
            messages.ConnectionDropped()
        )

    def install(self) -> None:
        # On the class, so that openers which a target builds for itself are covered too.
        urllib.request.HTTPSHandler.https_open = self._from_urllib  # type: ignore[method-assign,assignment]
        if importlib.util.find_spec("httpx"):
            self._intercept_httpx()

    def _send(
        self, method: str, url: str, headers: dict[str, str], body: bytes
    ) -> messages.HttpResponse | None:
        as_text = {str(name): str(value) for name, value in headers.items()}
        answer = self.ask(messages.HttpRequest(str(method), str(url), as_text, body))
        return answer if isinstance(answer, messages.HttpResponse) else None

    def _from_urllib(self, request: urllib.request.Request) -> urllib.response.addinfourl:
        body = request.data if isinstance(request.data, bytes) else b""
        url = request.full_url
        answer = self._send(request.get_method(), url, dict(request.header_items()), body)
        if answer is None:
            raise urllib.error.URLError(ConnectionResetError("connection reset by peer"))
        status, headers, content = answer.status, answer.headers, answer.body
        message = http.client.HTTPMessage()
        for name, value in {**headers, "Content-Length": str(len(content))}.items():
            message[name] = value
        response: Any = urllib.response.addinfourl(io.BytesIO(content), message, url, status)
        response.msg = response.reason = http.client.responses.get(status, "")
        response.getheader = message.get
        return response  # type: ignore[no-any-return]

    def _intercept_httpx(self) -> None:
        import httpx
        import respx

        def forward(request: httpx.Request) -> httpx.Response:
            answer = self._send(
                request.method, str(request.url), dict(request.headers), request.content
            )
            if answer is None:
                raise httpx.ReadError("connection reset by peer", request=request)
            return httpx.Response(answer.status, headers=answer.headers, content=answer.body)

        router = respx.MockRouter(assert_all_called=False)
        router.route().mock(side_effect=forward)
        router.start()
