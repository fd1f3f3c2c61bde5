"""A client reaches the world's GitHub without knowing of its proxy or its CA."""

from talon_conformance.suite.staging import each
from talon_simulator.events import Requested

REQUEST = r"b'GET /repos/acme/kite HTTP/1.1\r\nHost: api.github.com\r\nUser-Agent: x\r\n\r\n'"
CLIENTS = {
    "http.client": """
        client = http.client.HTTPSConnection("api.github.com", context=tls, timeout=5)
        client.request("GET", "/repos/acme/kite", headers={"User-Agent": "x"})
        return client.getresponse().read().decode()
    """,
    "asyncio": f"""
        async with asyncio.timeout(5):
            reader, writer = await asyncio.open_connection("api.github.com", 443, ssl=tls)
            writer.write({REQUEST})
            return (await reader.read()).decode()
    """,
    "anyio": f"""
        stream = await anyio.connect_tcp("api.github.com", 443, ssl_context=tls)
        await stream.send({REQUEST})
        answer = b""
        while b"full_name" not in answer:
            answer += await stream.receive()
        return answer.decode()
    """,
}


@each("client", CLIENTS)
def test_client_with_its_own_trust_and_no_proxy(run, world, client):
    prepare = """
        import anyio, certifi, http.client, ssl
        tls = ssl.create_default_context(cafile=certifi.where())
    """
    assert '"full_name": "acme/kite"' in run(prepare + client)
    assert ([it.status for it in world.trace.of(Requested)], world.clock.seconds) == ([200], 0)
