"""Each client gives an app one batch of work with exchange(), and returns when it is done."""

import contextlib
import os
import socket
import struct
import time

from support.tools import wait_for

HTTP_REQUEST = b"GET / HTTP/1.1\r\nHost: shop\r\nAccept: */*\r\n\r\n"


def connect(port):
    def attempt():
        with contextlib.suppress(ConnectionRefusedError):
            return socket.create_connection(("127.0.0.1", port))

    return wait_for(attempt, "the server to listen", interval=0.01)


def receive(connection, ending):
    reply = b""
    while not reply.endswith(ending):
        more = connection.recv(65536)
        assert more, f"the server hung up after {reply}"
        reply += more
    return reply


class Client(contextlib.ExitStack):
    def __init__(self, process, port):
        super().__init__()
        self.process, self.port = process, port


class OverPipes(Client):
    def exchange(self):
        os.write(self.process.stdin.fileno(), b"x")
        assert os.read(self.process.stdout.fileno(), 1) == b"x"


class OverConnections(Client):
    """One request on each connection at once."""

    CONNECTIONS, ENDING, SUCCESS = 16, b"</html>", b"HTTP/1.1 200"

    def __init__(self, process, port):
        super().__init__(process, port)
        self.connections = [self.enter_context(self.open()) for _ in range(self.CONNECTIONS)]
        self.sent = 0

    def open(self):
        return connect(self.port)

    def request(self):
        return HTTP_REQUEST

    def exchange(self):
        for connection in self.connections:
            self.sent += 1
            connection.send(self.request())
        for connection in self.connections:
            reply = receive(connection, self.ENDING)
            assert reply.startswith(self.SUCCESS), reply


class NewConnections(Client):
    """For a server that closes each connection."""

    def exchange(self):
        with connect(self.port) as connection:
            connection.send(HTTP_REQUEST)
            assert receive(connection, b"</html>").startswith(b"HTTP/1.1 200")


class Redis(OverConnections):
    ENDING, SUCCESS = b"!\r\n", b"+OK"
    SET_AND_GET = b"*3\r\n$3\r\nSET\r\n$8\r\n%08d\r\n$64\r\n%063d!\r\n*2\r\n$3\r\nGET\r\n$8\r\n%08d\r\n"

    def request(self):
        key = self.sent * 7919 % 10000
        return self.SET_AND_GET % (key, self.sent, key)


class Postgres(OverConnections):
    CONNECTIONS, ENDING, SUCCESS = 4, b"Z\0\0\0\x05I", b"T"

    def open(self):
        """It refuses sessions for a moment after it has begun to listen."""
        greeting = struct.pack("!I", 3 << 16) + b"user\0shop\0database\0postgres\0\0"
        while True:
            connection = connect(self.port)
            connection.send(struct.pack("!I", len(greeting) + 4) + greeting)
            if connection.recv(1) == b"R":
                receive(connection, self.ENDING)
                return connection
            connection.close()
            time.sleep(0.01)

    def request(self):
        query = b"SELECT * FROM accounts WHERE id = %d\0" % (self.sent * 7919 % 10000 + 1)
        return b"Q" + struct.pack("!I", len(query) + 4) + query
