"""A strict stand-in for Pyroscope's Push, with its default limits."""

import base64
import gzip
import re
import time
from collections import namedtuple

from support.pprof import Profile
from support.stand_in import Reply, Server

Series = namedtuple("Series", "request labels profile")


class Pyroscope(Server):
    """As the real one does, it stores what it can of a request that it refuses."""

    def __init__(self, **options):
        super().__init__(**options)
        self.series, self.refused_services = [], set()

    def series_of(self, service):
        return [series for series in self.series if series.labels["service_name"] == service]

    async def answer(self, request):
        assert (request.method, request.path) == ("POST", "/push.v1.PusherService/Push")
        assert request.json.keys() == {"series"} and request.json["series"]
        reply = Reply(200, {})
        for series in request.json["series"]:
            labels = {pair["name"]: pair["value"] for pair in series["labels"]}
            assert len(labels) == len(series["labels"]) <= 30 and {"__name__", "service_name"} <= labels.keys()
            assert all(re.fullmatch("[a-zA-Z_][a-zA-Z0-9_]*", name) for name in labels)
            assert labels["__name__"] != "memory" or labels["__delta__"] == "false"
            for sample in series["samples"]:
                data = gzip.decompress(base64.b64decode(sample["rawProfile"], validate=True))
                profile = Profile(data)
                assert len(data) <= 4 << 20 and len(profile.samples) <= 16000 and profile.sample_types
                assert -3600 < profile.time / 1e9 - time.time() < 600
                if labels["service_name"] in self.refused_services:
                    reply = Reply(400, {"code": "invalid_argument", "message": "this service is not welcome"})
                else:
                    self.series.append(Series(request, labels, profile))
        return reply
