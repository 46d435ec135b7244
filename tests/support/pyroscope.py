"""A strict stand-in for Pyroscope's Push, with the default limits of its pkg/validation."""

import base64
import gzip
import re
import time
from collections import namedtuple

from support.pprof import Profile
from support.stand_in import Reply, Server

Series = namedtuple("Series", "request labels profile")

BURST_BYTES = 2 << 20
# Pyroscope stores any type. These are the ones that Go's runtime and its own agents give, which dashboards ask for.
KNOWN_TYPES = {
    "process_cpu:samples:count:cpu:nanoseconds",
    "process_cpu:cpu:nanoseconds:cpu:nanoseconds",
    "wall:samples:count:wall:nanoseconds",
    "wall:wall:nanoseconds:wall:nanoseconds",
    "memory:inuse_objects:count:space:bytes",
    "memory:inuse_space:bytes:space:bytes",
    "memory:alloc_objects:count:space:bytes",
    "memory:alloc_space:bytes:space:bytes",
    "mutex:contentions:count:contentions:count",
    "mutex:delay:nanoseconds:contentions:count",
    "goroutine:goroutine:count:goroutine:count",
}


def types_of(labels, profile):
    return [":".join([labels["__name__"], *column, *profile.period_type]) for column in profile.sample_types]


def check_labels(labels):
    assert len(labels) <= 30 and labels["__name__"] and labels["service_name"]
    assert all(re.fullmatch("[a-zA-Z_][a-zA-Z0-9_]{0,1023}", name) for name in labels)
    assert all(len(value.encode()) <= 2048 for value in labels.values())


class Pyroscope(Server):
    """As the real one does, it stores what it can of a request that it refuses."""

    def __init__(self, **options):
        super().__init__(**options)
        self.series, self.refused_services = [], set()
        self.active_series, self.max_series = set(), 5000

    def series_of(self, service):
        return [series for series in self.series if series.labels["service_name"] == service]

    def _admit(self, labels, profile):
        """Each column is a series, and so is each set of the samples' text labels."""
        wanted = set()
        for sample in profile.samples:
            merged = {**{key: text for key, text in sample.labels.items() if isinstance(text, str)}, **labels}
            check_labels(merged)
            wanted |= {(kind, *sorted(merged.items())) for kind in types_of(labels, profile)}
        if len(self.active_series | wanted) > self.max_series:
            return False
        self.active_series |= wanted
        return True

    def _take(self, request, labels, data):
        """The refusal, or None."""
        profile = Profile(data)
        assert len(data) <= 4 << 20 and len(profile.samples) <= 16000
        assert all(len(sample.labels) <= 100 for sample in profile.samples)
        assert profile.sample_types and set(types_of(labels, profile)) <= KNOWN_TYPES, types_of(labels, profile)
        if not -3600 < profile.time / 1e9 - time.time() < 600:
            return Reply(400, {"code": "invalid_argument", "message": "the profile is outside of ingestion window"})
        if labels["service_name"] in self.refused_services:
            return Reply(400, {"code": "invalid_argument", "message": "this service is not welcome"})
        if not self._admit(labels, profile):
            message = f"Maximum active series limit exceeded ({len(self.active_series)}/{self.max_series})"
            return Reply(429, {"code": "resource_exhausted", "message": message})
        self.series.append(Series(request, labels, profile))
        return None

    async def answer(self, request):
        assert (request.method, request.path) == ("POST", "/push.v1.PusherService/Push")
        assert request.json.keys() == {"series"} and request.json["series"]
        pushed = []
        for series in request.json["series"]:
            labels = {pair["name"]: pair["value"] for pair in series["labels"]}
            assert len(labels) == len(series["labels"])
            check_labels(labels)
            assert labels["__name__"] != "memory" or labels["__delta__"] == "false"
            files = [base64.b64decode(sample["rawProfile"], validate=True) for sample in series["samples"]]
            pushed += [(labels, gzip.decompress(file)) for file in files]
        assert sum(len(data) for _, data in pushed) <= BURST_BYTES
        refusals = [self._take(request, labels, data) for labels, data in pushed]
        return next(filter(None, refusals), Reply(200, {}))
