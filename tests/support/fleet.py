"""Reads `podprof audit` and `podprof doctor` on a test cluster, as a script would."""

import json

COUNTS = ("pods", "optedIn", "injected", "delivering", "notDelivering", "notRunning", "unknown", "blocked")


class Audit(dict):
    """The JSON report."""

    def __init__(self, podprof, *arguments):
        self.done = podprof.cli("audit", "-o", "json", *arguments)
        assert self.done.returncode in (0, 1), self.done.stderr
        super().__init__(json.loads(self.done.stdout))

    def coverage(self, namespace):
        """Its counts, but for those that are 0."""
        row = next((row for row in self["coverage"] if row["namespace"] == namespace), {})
        return {key: row[key] for key in COUNTS if row.get(key)}

    def said(self, topic, namespace):
        """The messages about each workload."""
        found = {}
        for item in self[topic]:
            if item["namespace"] == namespace:
                found[item["name"]] = f"{found.get(item['name'], '')}{item['message']}\n"
        return found


def await_coverage(podprof, expected, *arguments):
    """The first audit that has these counts for each namespace, since pods take a while to get anywhere."""
    last = []

    def agrees():
        last[:] = [Audit(podprof, *arguments)]
        return all(last[0].coverage(name) == counts for name, counts in expected.items()) and last[0]

    try:
        return podprof.cluster.wait(agrees, f"the coverage {expected}", next(iter(expected)), timeout=90)
    except AssertionError as error:
        raise AssertionError(f"{json.dumps(last, indent=1)}\n{error}") from None
