"""An aiohttp service on uvloop, whose handler asks two others at once. One of them is slow.

checkout.py SOCKET            the service
checkout.py SOCKET others     the two others
"""

import asyncio
import sys

import aiohttp
import uvloop
from aiohttp import web

SOCKET = sys.argv[1]


async def ask_prices(session):
    async with session.get("http://others/?seconds=0.02") as reply:
        return await reply.text()


async def ask_inventory(session):
    async with session.get("http://others/?seconds=0.2") as reply:
        return await reply.text()


async def checkout(request):
    async with aiohttp.ClientSession(connector=aiohttp.UnixConnector("others")) as session:
        answers = await asyncio.gather(ask_prices(session), ask_inventory(session))
    return web.Response(text="".join(answers))


async def answer_slowly(request):
    await asyncio.sleep(float(request.query["seconds"]))
    return web.Response(text="1")


uvloop.install()
app = web.Application()
app.router.add_get("/", answer_slowly if sys.argv[2:] else checkout)
web.run_app(app, path=SOCKET, print=None)
