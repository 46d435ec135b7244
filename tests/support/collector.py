"""Runs the real collector on loopback, talks to it, and makes small profiles for it."""

import base64
import gzip
import http.client
import json
import os
import re
import socket
import ssl
import subprocess
import time
from collections import namedtuple
from pathlib import Path
from urllib.parse import urlencode

from support.tools import BIN, wait_for

PROFILES = "/v2/projects/podprof/profiles"


class Reply(namedtuple("Reply", "status body headers")):
    @property
    def json(self):
        return json.loads(self.body)

    @property
    def error(self):
        """(HTTP status, Google's status), to compare with a tuple."""
        return self.status, self.json["error"]["status"]

    @property
    def message(self):
        return self.json["error"]["message"]


def _varint(number):
    number, out = number % (1 << 64), bytearray()
    while number > 0x7F:
        out.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*out, number])


def _message(*fields):
    return b"".join(
        _varint(tag << 3) + _varint(value)
        if isinstance(value, int)
        else _varint(tag << 3 | 2) + _varint(len(value)) + value
        for tag, value in fields
    )


def time_field(seconds):
    """A pprof's field for when it was taken."""
    return _message((9, int(seconds * 10**9)))


def make_profile(
    stacks, unit="nanoseconds", seconds=10, taken=None, age=None, comment=None, measure="amount", period=0
):
    """A gzipped pprof from {"root;caller;leaf": amount}. A frame may be "name@file:line". `taken` is a Unix time."""
    strings, functions = {"": 0}, {}

    def text(string):
        return strings.setdefault(string, len(strings))

    column = _message((1, text(measure)), (2, text(unit)))
    fields = [(1, column), (11, column), (9, int((taken or time.time()) * 1e9)), (10, int(seconds * 1e9))]
    labels = [] if age is None else [(3, _message((1, text("process_age")), (3, age)))]
    for stack, amount in stacks.items():
        frames = [(1, functions.setdefault(name, len(functions) + 1)) for name in reversed(stack.split(";"))]
        fields.append((2, _message(*frames, (2, amount), *labels)))
    for frame, number in functions.items():
        name, file, line = re.fullmatch(r"(.*?)(?:@([^@:]+):(\d+))?", frame, re.S).groups()
        fields.append((4, _message((1, number), (4, _message((1, number), *[(2, int(line or 0))] * bool(line))))))
        fields.append((5, _message((1, number), (2, text(name)), *[(4, text(file or ""))] * bool(file))))
    fields += [(13, text(comment))] if comment else []
    fields += [(12, period)] if period else []
    return gzip.compress(_message(*fields, *((6, string.encode()) for string in strings)), 6, mtime=0)


def make_columns_profile(columns, default):
    """One sample in `work`, from {"type/unit": value}, whose default_sample_type is that type."""
    strings = ["", "work", default, *(word for column in columns for word in column.split("/"))]
    types = [(1, _message((1, 3 + 2 * index), (2, 4 + 2 * index))) for index in range(len(columns))]
    sample = _message((1, 1), *((2, value) for value in columns.values()))
    function = [(4, _message((1, 1), (4, _message((1, 1))))), (5, _message((1, 1), (2, 1)))]
    texts = [(6, each.encode()) for each in strings]
    return gzip.compress(_message(*types, (2, sample), *function, *texts, (10, 10**9), (14, 2)))


def bulky(kibibytes, stacks=None, **options):
    """Of about that size, however it is compressed."""
    return make_profile(stacks or {"main": 1}, comment=os.urandom(900 * kibibytes).hex(), **options)


def make_odd_profile(labels=(), comments=(), build_ids=(), unit="nanoseconds"):
    """A pprof with a sample for each (key, value) of `labels`, and one in a stripped file for each build id."""
    strings = {"": 0}

    def text(string):
        return strings.setdefault(string, len(strings))

    fields = [(1, _message((1, text("cpu")), (2, text(unit)))), (10, 10**10), (5, _message((1, 1), (2, text("a+0x1"))))]
    fields += [(2, _message((2, 1), (3, _message((1, text(key)), (2, text(value)))))) for key, value in labels]
    fields += [(13, text(comment)) for comment in comments]
    for number, build_id in enumerate(build_ids, 1):
        fields.append((3, _message((1, number), (5, text(f"/lib/{build_id}")), (6, text(build_id)))))
        fields.append((4, _message((1, number), (2, number), (3, 1), (4, _message((1, 1))))))
        fields.append((2, _message((1, number), (2, 1))))
    return gzip.compress(_message(*fields, *((6, string.encode()) for string in strings)), 6, mtime=0)


def make_traced_profile(spans, stack, taken):
    """A pprof with a sample for each value of the label `span`. All have the same stack, given from the leaf."""
    strings = ["", "cpu", "nanoseconds", "span", *stack, *spans]
    fields = [(1, _message((1, 1), (2, 2))), (9, taken * 10**9), (10, 10**10)]
    numbers = range(1, len(stack) + 1)
    fields += [(5, _message((1, number), (2, 3 + number))) for number in numbers]
    fields += [(4, _message((1, number), (4, _message((1, number))))) for number in numbers]
    for text in range(4 + len(stack), len(strings)):
        fields.append((2, _message((1, bytes(numbers)), (2, 1), (3, _message((1, 3), (2, text))))))
    return gzip.compress(_message(*fields, *((6, string.encode()) for string in strings)), 6, mtime=0)


def make_stripped_profile(addresses, taken):
    """A pprof with a sample at each of these addresses of one stripped program."""
    strings = ["", "cpu", "nanoseconds", "/bin/shop", "ab" * 20, *(f"shop+{address:#x}" for address in addresses)]
    fields = [(1, _message((1, 1), (2, 2))), (9, taken * 10**9), (10, 10**10), (3, _message((1, 1), (5, 3), (6, 4)))]
    for number, address in enumerate(addresses, 1):
        fields.append((5, _message((1, number), (2, 4 + number))))
        fields.append((4, _message((1, number), (2, 1), (3, address), (4, _message((1, number))))))
        fields.append((2, _message((1, number), (2, 1))))
    return gzip.compress(_message(*fields, *((6, string.encode()) for string in strings)), 6, mtime=0)


def deployment(service="shop", **labels):
    return {"projectId": "podprof", "target": service, "labels": {"language": "go", **labels}}


def encode(profile):
    return base64.b64encode(profile).decode()


class Client:
    def __init__(self, port, ca=None, token=None, host="127.0.0.1"):
        self.host, self.port, self.token = host, port, token
        self.tls = ca and ssl.create_default_context(cadata=ca)

    @property
    def url(self):
        return f"{'https' if self.tls else 'http'}://{self.host}:{self.port}"

    def connect(self, timeout=120):
        if self.tls:
            return http.client.HTTPSConnection(self.host, self.port, timeout=timeout, context=self.tls)
        return http.client.HTTPConnection(self.host, self.port, timeout=timeout)

    def request(self, method, path, body=None, headers=None, timeout=120):
        connection = self.connect(timeout)
        credentials = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        try:
            data = body if body is None or isinstance(body, bytes) else json.dumps(body)
            connection.request(method, path, data, {**credentials, **(headers or {})})
            reply = connection.getresponse()
            return Reply(reply.status, reply.read(), reply.headers)
        finally:
            connection.close()

    def get(self, path, **parameters):
        return self.request("GET", f"{path}?{urlencode(parameters)}")

    def create(self, types=("CPU",), service="shop", timeout=120, **labels):
        body = {"deployment": deployment(service, **labels), "profileType": list(types)}
        return self.request("POST", PROFILES, body, timeout=timeout)

    def update(self, turn, profile, **labels):
        return self.request("PATCH", f"/v2/{turn['name']}", {**turn, "profileBytes": encode(profile), "labels": labels})

    def upload(self, profile, kind="CPU", service="shop", pod=None, ended=None, capture=None, **labels):
        body = {"deployment": deployment(service, **labels), "profileType": kind, "profileBytes": encode(profile)}
        own = {name: value for name, value in {"pod": pod, "ended": ended, "capture": capture}.items() if value}
        return self.request("POST", PROFILES + ":createOffline", {**body, "labels": own})

    def add(self, *arguments, **options):
        """An upload that must succeed. Returns the profile's name."""
        reply = self.upload(*arguments, **options)
        assert reply.status == 200, reply.body
        return reply.json["name"]

    def profiles(self, **filters):
        found, token = [], ""
        while token is not None:
            reply = self.get(PROFILES, pageToken=token, **filters)
            assert reply.status == 200, reply.body
            page = reply.json
            found += page["profiles"]
            token = page.get("nextPageToken")
        return found

    def metric(self, name):
        found = re.search(rf"^podprof_collector_{re.escape(name)} (\S+)$", self.get("/metrics").body.decode(), re.M)
        return float(found[1]) if found else 0


class Collector(Client):
    """A context manager. `wrapper` is a command that ends by executing its arguments."""

    def __init__(self, folder, *options, certificate=None, wrapper=(), env=None):
        """`certificate` is the paths of a self-signed certificate and its key."""
        super().__init__(0, ca=certificate and Path(certificate[0]).read_text())
        self.data, self.log = Path(folder) / "data", Path(folder) / "collector.log"
        self.data.mkdir(parents=True, exist_ok=True)
        tls = ["--tls-cert", certificate[0], "--tls-key", certificate[1]] if certificate else []
        self.command = [*wrapper, BIN / "podprof-collector", "--data", self.data, *tls, *options]
        self.env, self._holder = env, None

    def start(self):
        """A restart keeps the port, which a second socket holds meanwhile so that no other test is given it."""
        if not self._holder:
            self._holder = socket.socket()
            self._holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            self._holder.bind(("127.0.0.1", 0))
            self.port = self._holder.getsockname()[1]
        with self.log.open("w") as log:
            command = [*map(str, self.command), "--listen", f"127.0.0.1:{self.port}"]
            self.process = subprocess.Popen(command, stderr=log, env=self.env)

        def listening():
            assert self.process.poll() is None, self.log.read_text()
            return f"listening on {self.url}" in self.log.read_text()

        wait_for(listening, "the collector to listen", interval=0.005)
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        if self.process.poll() is None:
            self.process.terminate()
        try:
            assert self.process.wait(60) == 0, self.log.read_text()
        finally:
            self.kill()

    __enter__ = start

    def __exit__(self, *_):
        with self._holder:
            self.stop()
        self._holder = None
