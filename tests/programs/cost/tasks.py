"""An aiohttp server whose handler gathers two tasks, beside a thousand that wait for ever."""

import asyncio
import json
import sys

from aiohttp import web


async def price(lines):
    await asyncio.sleep(0)
    return [json.dumps({"sku": f"sku-{line}", "price": line * 1.5}) for line in lines]


async def order(request):
    halves = await asyncio.gather(price(range(10)), price(range(10, 20)))
    return web.Response(text=f"<html>{''.join(f'<li>{line}</li>' for half in halves for line in half)}</html>")


async def serve():
    app = web.Application()
    app.router.add_get("/", order)
    runner = web.AppRunner(app, access_log=None, keepalive_timeout=3600)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", int(sys.argv[1])).start()
    await asyncio.gather(*(asyncio.Event().wait() for _ in range(1000)))


# Until glibc has freed one large block, it maps asyncio's buffer anew for each read unless the heap happens to have a
# hole for it. That luck is a fifth of this server's CPU time, and any change of the heap's layout tosses it again.
bytearray(1 << 20)
asyncio.run(serve())
