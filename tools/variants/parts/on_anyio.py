import anyio
import anyio.to_thread

sleep = anyio.sleep
to_thread = anyio.to_thread.run_sync


async def before_tool(feature):
    with anyio.fail_after(5):
        await anyio.Path(__file__).read_text()
