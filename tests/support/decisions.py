"""The webhook's decisions with made-up images, and a model of what a node then starts."""

import json
import re
import subprocess

from support.admission import IMAGE, Webhook, named
from support.profiling import compile_c
from support.tools import BUILD

LAUNCHER, AGENT = "/podprof/podprof-launch", "/podprof/libpodprof.so"


def platform(entrypoint=None, cmd=None, preload=None, architecture="amd64"):
    fields = {"architecture": architecture, "entrypoint": entrypoint, "cmd": cmd, "preload": preload}
    return {key: value for key, value in fields.items() if value is not None}


class Decisions(Webhook):
    """`images` gives each reference its platforms, a sentence on why it has none, or None for a lookup under way."""

    def __init__(self, folder):
        archives = [BUILD / "obj" / "decisions.a", BUILD / "obj" / "common.a"]
        flags = ['-DPODPROF_VERSION="0"', "-Wl,--gc-sections", *archives, "-lcjson", "-lyaml", "-lcrypto", "-lm"]
        flags += ["-lpcre2-8"]
        program = compile_c("webhook/reviews.c", folder / "reviews", *flags)
        self.process = subprocess.Popen([program, IMAGE], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.images, self.asked = {}, []

    def __exit__(self, *failure):
        self.process.communicate()
        assert self.process.returncode == 0

    def ask(self, path, body):
        def entry(facts):
            return facts and {"missing" if isinstance(facts, str) else "platforms": facts}

        images = {name: entry(facts) for name, facts in self.images.items()}
        print(
            json.dumps({"path": path, "review": body.decode(), "images": images}), file=self.process.stdin, flush=True
        )
        answer = json.loads(self.process.stdout.readline())
        self.asked += answer["asked"]
        return answer

    def request(self, path, body=None):
        return 200, self.ask(path, body)["reply"]


def expand(text, variables):
    """The kubelet's $(NAME) and $$."""
    return re.sub(
        r"\$\$|\$\(([^)]*)\)", lambda found: "$" if found[0] == "$$" else variables.get(found[1], found[0]), text
    )


def start(pod, image, name="app"):
    """The arguments and the environment that the kubelet and containerd give a container of that platform."""
    container = named(pod["spec"]["containers"], name)
    variables = {}
    for entry in container.get("env", []):
        if field := entry.get("valueFrom", {}).get("fieldRef", {}).get("fieldPath"):
            variables[entry["name"]] = pod["metadata"].get("annotations", {}).get(field.split("'")[1], "")
        else:
            variables[entry["name"]] = expand(entry.get("value", ""), variables)
    command, args = ([expand(word, variables) for word in container.get(key) or []] for key in ("command", "args"))
    if not command:
        command = [] if image.get("entrypoint") == [""] else image.get("entrypoint", [])
        args = args or image.get("cmd", [])
    return command + args, {**({"LD_PRELOAD": image["preload"]} if "preload" in image else {}), **variables}


def libraries(environment):
    return [library for library in re.split("[: ]", environment.get("LD_PRELOAD", "")) if library]
