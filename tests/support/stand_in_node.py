"""A node of the test cluster that runs nothing. Its pods are real objects whose status and logs a test writes, for
fleets that no test machine could run and for sidecars of an older release."""

import contextlib
import datetime
import http.server
import json
import ssl
import threading

from support.cluster import NODE_IP

RELEASED_LOG = (
    {"message": "podprof-sidecar 0.1.0 sends to collector at https://podprof-collector.podprof.svc, on the server..."},
    {"message": "Profiling shop 1.0.0 (native): cpu, wall, heap.", "container": "app"},
)


def log_text(*lines):
    now = datetime.datetime.now(datetime.timezone.utc).isoformat()
    return "".join(json.dumps({"time": now, "severity": "INFO", **line}) + "\n" for line in lines)


class StandInNode(contextlib.ExitStack):
    """`logs` has each pod's log by its name. Every pod has the address at which `metrics` is served on `port`."""

    def __init__(self, cluster, name="stand-in"):
        super().__init__()
        self.cluster, self.name, self.logs, self.metrics, self._namespaces = cluster, name, {}, "", set()
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(cluster.state / "cert.pem", cluster.state / "key.pem")
        kubelet = self._serve(lambda path: self.logs.get(path.split("/")[3]), tls)  # /containerLogs/NS/POD/CONTAINER
        self.port = self._serve(lambda path: self.metrics)
        status = {
            "addresses": [{"type": "InternalIP", "address": NODE_IP}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": kubelet}},
            "nodeInfo": {"kubeletVersion": "v1.34.0"},
        }
        node = {"metadata": {"name": name}, "spec": {"unschedulable": True}, "status": status}
        assert cluster.api("POST", "/api/v1/nodes", node)[0] == 201
        self.callback(self._leave)

    def _serve(self, answer, tls=None):
        class Handler(http.server.BaseHTTPRequestHandler):
            protocol_version, wbufsize = "HTTP/1.1", -1

            def do_GET(self):
                text = answer(self.path)
                self.send_response(500 if text is None else 200)
                self.send_header("Content-Length", len(body := (text or "").encode()))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                pass

        server = http.server.ThreadingHTTPServer((NODE_IP, 0), Handler, bind_and_activate=False)
        server.socket.close()
        server.socket = self.cluster.socket()
        server.socket.bind((NODE_IP, 0))
        server.socket.listen(128)
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.callback(server.server_close)
        self.callback(server.shutdown)
        return server.socket.getsockname()[1]

    def _leave(self):
        for namespace in self._namespaces:
            path = f"/api/v1/namespaces/{namespace}/pods?fieldSelector=spec.nodeName%3D{self.name}"
            self.cluster.api("DELETE", path, {"gracePeriodSeconds": 0})
        self.cluster.api("DELETE", f"/api/v1/nodes/{self.name}")

    def run(self, namespace, pod, log):
        """Creates the pod, through admission, and says that all its containers run. With no `log`, asking fails."""
        self._namespaces.add(namespace)
        pod["spec"] |= {"nodeName": self.name, "tolerations": [{"operator": "Exists"}]}
        path = f"/api/v1/namespaces/{namespace}/pods"
        code, made = self.cluster.api("POST", path, pod)
        assert code == 201, made
        made["status"] |= {"phase": "Running", "podIP": NODE_IP, "podIPs": [{"ip": NODE_IP}]}
        for kind, key in (("initContainers", "initContainerStatuses"), ("containers", "containerStatuses")):
            running = {"state": {"running": {}}, "ready": True, "restartCount": 0, "imageID": ""}
            made["status"][key] = [{"name": c["name"], "image": c["image"], **running} for c in made["spec"][kind]]
        del made["metadata"]["resourceVersion"]
        code, made = self.cluster.api("PUT", f"{path}/{made['metadata']['name']}/status", made)
        assert code == 200, made
        self.logs[made["metadata"]["name"]] = log
