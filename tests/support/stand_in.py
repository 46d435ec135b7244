"""An HTTP/1.1 and HTTP/2 server for stand-ins: it records each request, and can fail in any way it is told to."""

import asyncio
import contextlib
import itertools
import json
import socket
import ssl
import struct
import subprocess
import threading
import time
import traceback
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import h2.config
import h2.connection
import h2.events
import h2.exceptions
import h11

from support.tools import tool

RESET = "reset"  # the connection
HANG = "hang"
BABBLE = "babble"  # bytes that are not HTTP


@dataclass
class Request:
    method: str
    target: str
    headers: dict
    protocol: str
    connection: int
    body: bytes = b""
    time: float = field(default_factory=time.monotonic)

    @property
    def path(self):
        return urlsplit(self.target).path

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query))

    @property
    def json(self):
        assert self.headers["content-type"].startswith("application/json")
        return json.loads(self.body)

    @property
    def form(self):
        assert self.headers["content-type"].startswith("application/x-www-form-urlencoded")
        return dict(parse_qsl(self.body.decode(), strict_parsing=True))

    @property
    def bearer(self):
        return self.headers.get("authorization", "").removeprefix("Bearer ")


@dataclass
class Reply:
    status: int
    content: object = b""  # bytes, text, or anything else as JSON
    headers: dict = field(default_factory=dict)

    def encode(self):
        raw = isinstance(self.content, (bytes, str))
        body = self.content if raw else json.dumps(self.content)
        body = body.encode() if isinstance(body, str) else body
        usual = {"content-type": "text/plain" if raw else "application/json", "content-length": str(len(body))}
        return list({**usual, **self.headers}.items()), body


def make_certificate(folder, address="127.0.0.1", name="stand-in"):
    """The paths of a new self-signed certificate and its key."""
    paths = Path(folder, f"{name}.crt"), Path(folder, f"{name}.key")
    command = [tool("openssl"), "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    command += ["-subj", f"/CN={name}", "-addext", f"subjectAltName=IP:{address}", "-out", paths[0]]
    subprocess.run([*command, "-keyout", paths[1]], check=True, capture_output=True)
    return paths


class Server:
    """A context manager. Subclasses define `async answer(request)`, which gives a Reply, RESET, HANG or BABBLE.

    What `answer` asserts is a rule of the protocol: a breach gets a 400, and fails the test at the end.
    `meddle(request)` runs first, and answers in its place unless it returns None.
    """

    def __init__(self, certificate=None, address="127.0.0.1", new_socket=socket.socket, http2=True):
        self.requests, self.breaches, self.meddle = [], [], lambda request: None
        self.address, self.port, self._new_socket = address, 0, new_socket
        self._numbers, self._transports = itertools.count(1), set()
        self.ca = certificate and certificate[0].read_text()
        self._tls = certificate and ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        if certificate:
            self._tls.load_cert_chain(*certificate)
            self._tls.set_alpn_protocols(["h2", "http/1.1"] if http2 else ["http/1.1"])

    @property
    def url(self):
        return f"{'https' if self._tls else 'http'}://{self.address}:{self.port}"

    def start(self):
        """After `stop`, it keeps its port."""
        listener = self._new_socket()
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        listener.bind((self.address, self.port))
        listener.listen(128)
        self.port = listener.getsockname()[1]
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=asyncio.run, args=[self._serve(listener)], daemon=True)
        self._thread.start()
        return self

    def stop(self):
        """Cuts every connection, and refuses new ones."""
        self._stopping.set()
        self._thread.join()

    __enter__ = start

    def __exit__(self, failure, *_):
        self.stop()
        assert failure or not self.breaches, "\n".join(self.breaches[:3])

    async def _serve(self, listener):
        asyncio.get_running_loop().set_exception_handler(lambda *_: None)  # connections are cut on purpose
        server = await asyncio.start_server(self._connected, sock=listener, ssl=self._tls)
        await asyncio.to_thread(self._stopping.wait)
        server.close()
        for transport in list(self._transports):
            transport.abort()

    async def _connected(self, reader, writer):
        self._transports.add(writer.transport)
        tls = writer.get_extra_info("ssl_object")
        speak = self._http2 if tls and tls.selected_alpn_protocol() == "h2" else self._http1
        try:
            with contextlib.suppress(OSError, h11.ProtocolError, h2.exceptions.ProtocolError):
                await speak(reader, writer, next(self._numbers))
        finally:
            self._transports.discard(writer.transport)
            writer.close()

    async def _decide(self, request, writer):
        """The Reply to send, or None once the connection has been spoilt."""
        self.requests.append(request)
        try:
            reply = self.meddle(request) or await self.answer(request)
        except Exception:
            self.breaches.append(f"{request.method} {request.target}\n{traceback.format_exc()}")
            reply = Reply(400, {"error": {"code": 400, "status": "INVALID_ARGUMENT", "message": "a rule was broken"}})
        if reply == HANG:
            await asyncio.Event().wait()
        elif reply == BABBLE:
            writer.write(b"\x00\x00\x09\x04\xff\x00\x00\x00\x07 this is not HTTP\r\n\r\n")
            writer.close()
        elif reply == RESET:
            writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            writer.transport.abort()
        return reply if isinstance(reply, Reply) else None

    async def _http1(self, reader, writer, number):
        parser, answering = h11.Connection(h11.SERVER), None

        async def respond(request):
            if reply := await self._decide(request, writer):
                headers, body = reply.encode()
                parts = h11.Response(status_code=reply.status, headers=headers), h11.Data(body), h11.EndOfMessage()
                writer.write(b"".join(map(parser.send, parts)))
                parser.start_next_cycle() if parser.our_state is h11.DONE else writer.close()

        try:
            while data := await reader.read(1 << 16):
                parser.receive_data(data)
                while (event := parser.next_event()) not in (h11.NEED_DATA, h11.PAUSED):
                    if isinstance(event, h11.Request):
                        headers = {name.decode(): value.decode() for name, value in event.headers}
                        request = Request(event.method.decode(), event.target.decode(), headers, "http/1.1", number)
                    elif isinstance(event, h11.Data):
                        request.body += event.data
                    else:
                        answering = asyncio.create_task(respond(request))
        finally:
            if answering:
                answering.cancel()

    async def _http2(self, reader, writer, number):
        peer = h2.connection.H2Connection(h2.config.H2Configuration(client_side=False, header_encoding="utf-8"))
        arriving, answering = {}, {}

        async def respond(stream, request):
            if reply := await self._decide(request, writer):
                headers, body = reply.encode()
                peer.send_headers(stream, [(":status", str(reply.status)), *headers])
                for at in range(0, len(body), peer.max_outbound_frame_size):
                    peer.send_data(stream, body[at : at + peer.max_outbound_frame_size])
                peer.end_stream(stream)
                writer.write(peer.data_to_send())
            del answering[stream]

        peer.initiate_connection()
        writer.write(peer.data_to_send())
        try:
            while data := await reader.read(1 << 16):
                for event in peer.receive_data(data):
                    stream = getattr(event, "stream_id", 0)
                    if isinstance(event, h2.events.RequestReceived):
                        headers = dict(event.headers)
                        arriving[stream] = Request(headers[":method"], headers[":path"], headers, "h2", number)
                    elif isinstance(event, h2.events.DataReceived):
                        arriving[stream].body += event.data
                        peer.acknowledge_received_data(event.flow_controlled_length, stream)
                    elif isinstance(event, h2.events.StreamEnded):
                        answering[stream] = asyncio.create_task(respond(stream, arriving.pop(stream)))
                    elif isinstance(event, h2.events.StreamReset) and stream in answering:
                        answering.pop(stream).cancel()
                writer.write(peer.data_to_send())
        finally:
            for task in list(answering.values()):
                task.cancel()
