import asyncio

import requests

from .responses import Client, Response

HTTPError = requests.RequestException


class AsyncClient(Client):
    async def send(self, method, url, body, headers):
        options = {"headers": headers, "json": body, "timeout": 30, "allow_redirects": False}
        raw = await asyncio.to_thread(requests.request, method, url, **options)
        return Response(method, raw.status_code, raw.reason, raw.headers, raw.content)
