"""The few names of httpx that the reference's client uses, for a stand-in to build on."""

import json
from types import SimpleNamespace


class Response:
    def __init__(self, method, status, reason, headers, content):
        self.status_code, self.headers, self.content = status, headers, content
        self.reason_phrase, self.request = reason, SimpleNamespace(method=method)
        self.is_success, self.is_server_error = 200 <= status < 300, status >= 500

    def json(self):
        return json.loads(self.content)


class Client:
    def __init__(self, base_url, headers, **_):
        self.base, self.headers = base_url, headers

    async def aclose(self):
        pass

    async def request(self, method, path, json=None, headers=None):
        headers = self.headers | (headers or {})
        response = await self.send(method, self.base + path, json, headers)
        moved_to = response.headers.get("location", "")
        if response.status_code in (301, 307) and moved_to.startswith(self.base + "/"):
            return await self.send(method, moved_to, json, headers)
        return response
