import asyncio
import json
import urllib.error
import urllib.request

from .responses import Client, Response

HTTPError = OSError


class _NoRedirect(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *_):
        return None


class AsyncClient(Client):
    async def send(self, method, url, body, headers):
        return await asyncio.to_thread(self._send, method, url, body, headers)

    def _send(self, method, url, body, headers):
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(url, data, headers, method=method)
        try:
            raw = urllib.request.build_opener(_NoRedirect).open(request, timeout=30)
        except urllib.error.HTTPError as refusal:
            raw = refusal
        return Response(method, raw.status, raw.reason, raw.headers, raw.read())
