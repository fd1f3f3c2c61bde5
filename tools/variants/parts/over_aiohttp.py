import aiohttp

from .responses import Client, Response

HTTPError = (aiohttp.ClientError, TimeoutError)
TRUSTS_THE_ENVIRONMENT = False


class AsyncClient(Client):
    def __init__(self, **settings):
        super().__init__(**settings)
        self._session = aiohttp.ClientSession(
            timeout=aiohttp.ClientTimeout(30),
            trust_env=TRUSTS_THE_ENVIRONMENT,
        )

    async def aclose(self):
        await self._session.close()

    async def send(self, method, url, body, headers):
        options = {"headers": headers, "json": body, "allow_redirects": False}
        async with self._session.request(method, url, **options) as raw:
            return Response(method, raw.status, raw.reason, raw.headers, await raw.read())
