"""The launcher in front of the command, and what a pod takes from its image. Each `mutate` also checks that a second
pass changes nothing."""

import copy
import json
import random
import subprocess

import pytest

from support.admission import IMAGE, app, config_of, named, pod, preloads, review_body, sidecar_of, status_of, workload
from support.decisions import AGENT, LAUNCHER, Decisions, libraries, platform, start
from support.tools import LIB

CART, NEXT, UNKNOWN = app()["image"], "registry.example/shop/cart:2.0.0", "registry.example/shop/cart:3.0.0"
DIGEST = "@sha256:" + "ab" * 32
JEMALLOC = "/usr/lib/libjemalloc.so.2"
OLD = platform(["/tini", "--"], ["/cart", "-v"], JEMALLOC)
NEW = platform(["/cart2"], ["serve", "$(X)", "", "a b%20\n"], "/$LIB/mimalloc.so")
COPIED = {"manager": "kubectl", "operation": "Update", "fieldsV1": {"f:spec": {"f:priority": {}}}}


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with Decisions(tmp_path_factory.mktemp("decisions")) as decisions:
        yield decisions


@pytest.fixture
def webhook(running):
    running.images, running.asked = {CART: [OLD], NEXT: [NEW]}, []
    return running


def main(thing):
    return thing["spec"]["containers"][0]


def verdict(thing):
    return status_of(thing)["containers"][0]


def assert_starts_alike(plain, injected, image, has_launcher=True):
    (words, environment), (new_words, new_environment) = start(plain, image), start(injected, image)
    assert new_words == [LAUNCHER] * has_launcher + words
    assert [each for each in libraries(new_environment) if each != AGENT] == libraries(environment)


class TestTheFrontDoor:
    def test_a_pod_s_own_command_gets_it_beside_the_agent(self, webhook):
        webhook.images = {}
        after = webhook.mutate(pod(app(command=["/server", "$(A)"], args=["x"]))).result
        assert (main(after)["command"], main(after)["args"]) == ([LAUNCHER, "/server", "$(A)"], ["x"])
        assert preloads(main(after)) == [AGENT] and config_of(after)["containers"][0]["runtime"] == "auto"
        assert (verdict(after)["launcher"], verdict(after)["commandSource"]) == (True, "pod")

    @pytest.mark.parametrize("way", [{}, {"preload": "file"}, {"runtime": "go"}, {"runtime": "go", "pprof-port": "1"}])
    def test_an_image_s_entrypoint_gets_it(self, webhook, way):
        answer = webhook.admit(pod(annotations=way))
        assert main(answer.result)["command"] == [LAUNCHER, "/tini", "--", "/cart", "-v"] and not answer.warnings
        assert preloads(main(answer.result)) == ([] if way else [f"{AGENT}:{JEMALLOC}"])
        assert (verdict(answer.result)["launcher"], verdict(answer.result)["commandSource"]) == (True, "image")

    def test_with_no_facts_the_status_gives_the_cause_and_the_cures(self, webhook):
        webhook.images = {CART: "the registry did not answer in time"}
        answer = webhook.admit(pod())
        assert main(answer.result).keys() == {"name", "image", "env", "volumeMounts"} and not answer.warnings
        assert main(answer.result)["env"] == [{"name": "LD_PRELOAD", "value": AGENT}]
        said = verdict(answer.result)
        assert not said["launcher"] and "in time" in said["launcherReason"] and "set command" in said["launcherReason"]
        assert "in time" in said["preloadReason"] and "podprof.dev/preload: file" in said["preloadReason"]

    NO_ESCALATION = {"allowPrivilegeEscalation": False}
    BINDS = {**NO_ESCALATION, "capabilities": {"drop": ["ALL"], "add": ["NET_BIND_SERVICE"]}}
    LOCAL = {"type": "Localhost", "localhostProfile": "app"}

    @pytest.mark.parametrize("own", [{}, {"command": ["/server"]}], ids=["image", "pod"])
    @pytest.mark.parametrize(
        ("context", "options", "reason"),
        [
            (None, {"annotations": {"launcher": "off"}}, "launcher is off"),
            (None, {"annotations": {"launcher": "off", "launcher.app": "auto"}}, None),
            (None, {"annotations": {"pprof-port": "6060"}}, "pprof port"),
            (BINDS, {}, "file capabilities"),
            (NO_ESCALATION, {"securityContext": {"runAsUser": 1000}}, "file capabilities"),
            ({**BINDS, "runAsUser": 1}, {"securityContext": {"runAsUser": 0}}, "file capabilities"),
            (BINDS, {"securityContext": {"runAsUser": 0}}, None),
            ({**NO_ESCALATION, "capabilities": {"drop": ["all"]}}, {}, None),
            ({**BINDS, "allowPrivilegeEscalation": True}, {}, None),
            (None, {"securityContext": {"seccompProfile": LOCAL}}, "seccomp"),
            ({"seccompProfile": {"type": "RuntimeDefault"}}, {"securityContext": {"seccompProfile": LOCAL}}, None),
            ({"appArmorProfile": LOCAL}, {}, "AppArmor"),
            (None, {"annotations": {"container.apparmor.security.beta.kubernetes.io/app": "localhost/a"}}, "AppArmor"),
            ({"seLinuxOptions": {"type": "cart.process"}}, {}, "SELinux"),
            ({"seLinuxOptions": {"level": "s0:c1,c2"}}, {}, None),
            (None, {"initContainers": [app("podprof", "podprof:0.0.9")]}, "another podprof release"),
            (None, {"initContainers": [app("podprof", f"mirror.example/{IMAGE}{DIGEST}")]}, None),
            (None, {"initContainers": [app("podprof", IMAGE, lifecycle={})]}, "hold the app back"),
        ],
    )
    def test_it_stays_out_where_it_could_change_the_app(self, webhook, own, context, options, reason):
        before = pod(app(**own, securityContext=context), **options)
        after = webhook.mutate(before).result
        assert_starts_alike(before, after, OLD, has_launcher=not reason)
        assert reason in verdict(after)["launcherReason"] if reason else verdict(after)["launcher"]

    def test_runtime_go_insists_only_with_the_pod_s_own_command(self, webhook):
        own, looked_up = (
            main(webhook.mutate(pod(app(**fields, securityContext=self.BINDS), annotations={"runtime": "go"})).result)
            for fields in ({"command": ["/server"]}, {})
        )
        assert own["command"] == [LAUNCHER, "/server"] and "command" not in looked_up
        off = webhook.mutate(pod(app(command=["/server"]), annotations={"runtime": "go", "launcher": "off"}))
        assert main(off.result) == app(command=["/server"]) and "needs the launcher" in off.said

    @pytest.mark.parametrize("word", ["--help", "--version", "", "/sbin/init", "/lib/systemd/systemd"])
    def test_it_stays_out_for_a_first_word_that_must_be_first(self, webhook, word):
        webhook.images = {CART: [platform([word, "x"])], NEXT: [platform()]}
        for before in (app(command=[word, "x"]), app(), app(image=NEXT, args=[word])):
            after = webhook.mutate(pod(before)).result
            assert main(after).get("command") == before.get("command") and "first word" in json.dumps(verdict(after))

    @pytest.mark.parametrize(("way", "has_launcher"), [("env", False), ("file", True)])
    def test_a_hand_written_mount_keeps_it_out_unless_that_is_set_right(self, webhook, way, has_launcher):
        before = pod(app(volumeMounts=[{"name": "podprof", "mountPath": "/podprof"}]), annotations={"preload": way})
        after = webhook.mutate(before).result
        assert verdict(after)["launcher"] == ("subPath" in main(after)["volumeMounts"][0]) == has_launcher

    def test_a_tekton_sidecar_can_still_be_stopped(self, webhook):
        after = webhook.mutate(pod(app("sidecar-db"), labels={"tekton.dev/taskRun": "build"})).result
        assert "command" not in main(after) and "PODPROF_FROM_IMAGE" not in json.dumps(main(after))

    @pytest.mark.parametrize("command", [["tini", "--", LAUNCHER, "/cart"], ["sh", "-c", f"exec {LAUNCHER} /cart"]])
    @pytest.mark.parametrize("way", [{}, {"launcher": "off"}])
    def test_one_that_the_author_placed_is_left_there(self, webhook, command, way):
        assert main(webhook.mutate(pod(app(command=command), annotations=way)).result)["command"] == command


class TestWhatIsTrusted:
    @pytest.mark.parametrize(
        ("suffix", "policy", "is_used"),
        [
            (":1.4.2", "IfNotPresent", True),
            (":9f86d08", "IfNotPresent", True),
            (":1.4.2-alpine", "IfNotPresent", True),
            (":2024.11", "IfNotPresent", False),
            (":17", "IfNotPresent", False),
            (":v1", "IfNotPresent", False),
            (":3.12-slim", "IfNotPresent", False),
            (":3.12-slim", "Always", True),
            (":3.12-slim" + DIGEST, "IfNotPresent", True),
            (":latest", "IfNotPresent", False),
            (":main", None, False),
            (":1.4.2-SNAPSHOT", "IfNotPresent", False),
            (":main", "Always", True),
            ("", None, True),
            (":latest" + DIGEST, "IfNotPresent", True),
            (":1.4.2", "Never", False),
            (DIGEST, "Never", True),
        ],
    )
    def test_only_an_image_that_the_node_must_run(self, webhook, suffix, policy, is_used):
        webhook.images = {f"cart{suffix}": [OLD]}
        before = pod(app(image=f"cart{suffix}", imagePullPolicy=policy))
        after = webhook.mutate(before).result
        assert_starts_alike(before, after, OLD, has_launcher=is_used)
        if not is_used:  # so whatever the node has, it starts as it would
            assert_starts_alike(before, after, NEW, has_launcher=False)
            assert "/etc/ld.so.preload" in json.dumps(main(after)) and "musl" in verdict(after)["preloadReason"]

    def test_architectures_that_the_pod_cannot_land_on_do_not_count(self, webhook):
        webhook.images = {CART: [{**NEW, "architecture": "arm64"}, OLD]}
        free, pinned, lost = (
            webhook.mutate(pod(nodeSelector=selector)).result
            for selector in ({}, {"kubernetes.io/arch": "amd64"}, {"kubernetes.io/arch": "s390x"})
        )
        assert "differs" in verdict(free)["launcherReason"] and "differs" in verdict(free)["preloadReason"]
        assert_starts_alike(pod(), pinned, OLD)
        assert "no platform" in verdict(lost)["launcherReason"]

    def test_a_node_that_falls_back_on_32_bits_keeps_the_image_s_libraries(self, webhook):
        webhook.images = {CART: [{**OLD, "architecture": "386"}]}
        before = pod(nodeSelector={"kubernetes.io/arch": "amd64"})
        assert_starts_alike(before, webhook.mutate(before).result, OLD, has_launcher=False)

    @pytest.mark.parametrize("words", [["w"] * 257, ["w" * 8192]])
    def test_what_is_too_large_stays_in_the_image(self, webhook, words):
        webhook.images = {CART: [platform(words, preload="x" * 4097)]}
        after = webhook.mutate(pod()).result
        assert main(after).keys() == {"name", "image", "volumeMounts"}
        assert "limit" in verdict(after)["launcherReason"] and "limit" in verdict(after)["preloadReason"]

    def test_flags_of_google_s_agent_stay_in_the_image(self, webhook):
        webhook.images = {CART: [platform(["java", "-agentpath:/a.so=-cprof_service=cart"])]}
        answer = webhook.admit(pod())
        assert "command" not in main(answer.result) and not answer.warnings
        assert "Google's own agent" in verdict(answer.result)["launcherReason"]

    def test_env_from_still_gets_its_warning(self, webhook):
        answer = webhook.admit(pod(app(envFrom=[{"configMapRef": {"name": "m"}}])))
        assert preloads(main(answer.result)) == [f"{AGENT}:{JEMALLOC}"] and "if envFrom sets" in answer.said


class TestLookups:
    def test_a_pod_waits_for_all_of_its_images_at_once_and_counts_nothing(self, webhook):
        webhook.images = {CART: None, NEXT: None}
        answer = webhook.ask("/mutate", review_body(pod(app(), app("two", NEXT))))
        assert answer == {"asked": [CART, NEXT], "reply": None, "versions": 0}
        webhook.images = {}
        assert webhook.ask("/mutate", review_body(pod(app(), app("two", NEXT))))["versions"] == 2

    def test_a_workload_asks_and_does_not_wait_or_warn(self, webhook):
        webhook.images = {CART: None}
        assert not webhook.admit(workload("Deployment", annotations={"runtime": "go"})).warnings
        assert set(webhook.asked) == {CART}

    def test_nothing_is_asked_that_is_not_needed(self, webhook):
        for made in (
            pod(app(command=["/a"], env=[{"name": "LD_PRELOAD", "value": "a.so"}])),
            pod(app(command=["/a"]), annotations={"preload": "file"}),
            pod(app(image="cart:main"), annotations={"runtime": "go"}),
            pod(annotations={"runtime": "labkit"}),
            pod(annotations={"enabled": "false"}),
            pod(app("istio-proxy")),
        ):
            webhook.admit(made)
        webhook.review("/validate", pod())
        assert webhook.asked == []

    def test_a_second_call_with_no_facts_keeps_what_the_first_found(self, webhook):
        first = webhook.mutate(pod()).result
        webhook.images = {}
        assert webhook.mutate(first).patch == []

    def test_a_second_call_adds_what_the_first_could_not_find(self, webhook):
        known, webhook.images = webhook.images, {}
        first = webhook.mutate(pod()).result
        webhook.images = known
        assert_starts_alike(pod(), webhook.mutate(first).result, OLD)


PIECES = ["$", "$$", "$(", ")", "$(A)", "$$(A)", "$(B)", "${A}", "A", " ", "%", "%41", "\n", "é", "\\", '"', "-"]


def random_start(dice):
    """A container and its image, in any mix of what each may set."""

    def words():
        rest = ["".join(dice.choices(PIECES, k=dice.randint(0, 3))) for _ in range(dice.randint(0, 2))]
        return dice.choice([None, [], ["/bin/p" + dice.choice(PIECES), *rest], ["p", *rest]])

    def image():
        preload = dice.choice([None, "", "/a.so", "/$LIB/a.so /$$(A).so:b%20.so", "libasan.so.8:a.so"])
        return platform(dice.choice([words(), words(), [""]]), words(), preload)

    env = [{"name": "A", "value": "$(B)"}, {"name": "B", "value": "b"}][: dice.randint(0, 2)]
    env += dice.choice([[], [], [], [{"name": "LD_PRELOAD", "value": "$(A).so"}], [{"name": "LD_PRELOAD"}]])
    return pod(app(command=dice.choice([None, words()]), args=words(), env=env)), image(), image()


def with_image(thing, image):
    changed = copy.deepcopy(thing)
    main(changed)["image"] = image
    return changed


def copy_of(thing, image):
    return {**with_image(thing, image), "metadata": {"name": "copy", "managedFields": [COPIED]}}


def test_the_app_gets_the_arguments_and_libraries_that_it_would_have_had_and_so_does_a_copy(webhook):
    looked_up = 0
    for seed in range(600):
        plain, image, other = random_start(random.Random(seed))
        webhook.images = {CART: [image], NEXT: [other]}
        after = webhook.mutate(plain).result
        runs = bool(start(plain, image)[0])
        assert_starts_alike(plain, after, image, has_launcher=runs)
        assert AGENT in libraries(start(after, image)[1])
        looked_up += runs and not main(plain)["command"]
        copied = webhook.admit(copy_of(after, NEXT))
        assert copied.allowed
        assert_starts_alike(plain, copied.result, other, has_launcher=runs and bool(start(plain, other)[0]))
    assert looked_up > 300


def wrap(thing, style):
    """What injectors such as vault-env and Argo's emissary do."""
    container = main(thing)
    words = ["/wrapper", "--", *container["command"], *container.pop("args", [])]
    split = {"args": 1, "command": len(words), "between": 4}[style]
    container.update(command=words[:split], args=words[split:])
    return thing


@pytest.mark.parametrize("style", ["args", "command", "between"])
class TestBehindAnotherInjector:
    @pytest.mark.parametrize("own", [{}, {"args": ["x"]}, {"command": ["/server"], "args": ["x"]}])
    def test_a_second_call_adds_no_launcher_and_loses_no_word(self, webhook, style, own):
        wrapped = wrap(webhook.mutate(pod(app(**own))).result, style)
        assert webhook.mutate(wrapped).patch == []
        wrapped["spec"]["securityContext"] = {"seLinuxOptions": {"type": "late.process"}}
        copied = webhook.mutate(copy_of(wrapped, NEXT)).result
        assert start(copied, NEW)[0] == ["/wrapper", "--", LAUNCHER, *start(pod(app(**own)), NEW)[0]]

    def test_a_container_that_loses_the_agent_loses_only_the_launcher(self, webhook, style):
        wrapped = wrap(webhook.mutate(pod(app(), app("two"))).result, style)
        wrapped["metadata"]["annotations"]["podprof.dev/containers"] = "two"
        assert start(webhook.mutate(wrapped).result, OLD) == (
            ["/wrapper", "--", *start(pod(), OLD)[0]],
            {"LD_PRELOAD": JEMALLOC},
        )

    def test_a_copy_with_an_unknown_image_is_refused_but_a_controller_s_pod_never(self, webhook, style):
        wrapped = wrap(webhook.mutate(pod()).result, style)
        assert "earlier image" in webhook.admit(copy_of(wrapped, UNKNOWN)).message
        mirrored = with_image(wrapped, f"mirror.example/{CART}")
        mirrored["metadata"]["ownerReferences"] = [{"kind": "ReplicaSet", "name": "cart", "controller": True}]
        answer = webhook.admit(mirrored)
        assert answer.allowed and start(answer.result, OLD)[0] == start(wrapped, OLD)[0]


class TestAPodAppliedAgain:
    """`kubectl apply` and Helm set `command` back to the manifest's, and Kubernetes refuses any change of it."""

    @pytest.mark.parametrize("image", [CART, NEXT])
    def test_it_keeps_its_launcher(self, webhook, image):
        old = webhook.mutate(pod(app(command=["/server", "$(A)"]))).result
        applied = with_image(old, image)
        main(applied)["command"] = ["/server", "$(A)"]
        answer = webhook.admit(applied, old=old)
        assert answer.allowed and answer.result["spec"] == with_image(old, image)["spec"]

    @pytest.mark.parametrize("command", [["/other", "x"], ["/server"], ["/server", "x", "y"], []])
    def test_another_command_is_left_for_kubernetes_to_refuse(self, webhook, command):
        old = webhook.mutate(pod(app(command=["/server", "x"]))).result
        applied = copy.deepcopy(old)
        main(applied)["command"] = command
        assert webhook.mutate(applied, old=old).patch == []


class TestCopies:
    @pytest.fixture
    def injected(self, webhook):
        return webhook.mutate(pod()).result

    def test_one_with_an_unknown_image_starts_by_itself(self, webhook, injected):
        answer = webhook.admit(copy_of(injected, UNKNOWN))
        assert answer.allowed and start(answer.result, NEW) == (start(pod(), NEW)[0], {"LD_PRELOAD": AGENT})
        assert "FROM_IMAGE" not in json.dumps(answer.result)

    @pytest.mark.parametrize("change", [{"command": ["sh"]}, {"args": ["-x"]}, {"env": []}])
    def test_what_kubectl_replaces_is_the_author_s(self, webhook, injected, change):
        copied = copy_of(injected, NEXT)
        main(copied).update(change)
        words = start(webhook.admit(copied).result, NEW)[0]
        assert words == [LAUNCHER] * ("command" not in change) + start(pod(app(**change)), NEW)[0]

    def test_one_with_no_init_containers_is_decided_anew(self, webhook, injected):
        copied = copy_of(injected, NEXT)
        del copied["spec"]["initContainers"]
        after = webhook.admit(copied).result
        assert_starts_alike(pod(), after, NEW)
        assert sidecar_of(after)

    def test_one_that_lost_its_mounts_is_decided_anew(self, webhook, injected):
        edited = with_image(injected, NEXT)
        del main(edited)["volumeMounts"]
        assert_starts_alike(pod(), webhook.admit(edited).result, NEW)

    def test_one_that_opts_out_gives_back_the_old_image_s(self, webhook, injected):
        copied = with_image(injected, NEXT)
        copied["metadata"]["annotations"]["podprof.dev/enabled"] = "false"
        assert start(webhook.admit(copied).result, NEW) == start(pod(), NEW)

    @pytest.mark.parametrize("image", [NEXT, UNKNOWN])
    @pytest.mark.parametrize("value", [f"{AGENT}:{JEMALLOC}:/apm.so", "/apm.so"])
    def test_a_library_that_another_has_set_since_stays_and_the_old_image_s_goes(self, webhook, injected, value, image):
        named(main(injected)["env"], "LD_PRELOAD")["value"] = value
        again = webhook.mutate(injected).result
        assert libraries(start(again, OLD)[1]) == [AGENT, *value.removeprefix(f"{AGENT}:").split(":")]
        assert libraries(start(webhook.mutate(copy_of(again, image)).result, NEW)[1]) == [AGENT, "/apm.so"]

    def test_one_that_mutation_missed_is_refused(self, webhook, injected):
        assert not webhook.review("/validate", copy_of(injected, NEXT)).allowed


class TestAnImageChangedInPlace:
    """The real launcher runs what the model starts. The programs are `env` and `printf`, which show what they got."""

    FIRST = platform(["/bin/false", "old"], ["older"], "libm.so.6")
    PRINTS = platform(["/usr/bin/printf", "[%s]"], NEW["cmd"])
    SHOWS_ENV = platform([""], ["/usr/bin/env"], "libz.so.1")

    @staticmethod
    def run(thing, image):
        words, environment = start(thing, image)
        assert words[0] == LAUNCHER
        done = subprocess.run([LIB / "podprof-launch", *words[1:]], env=environment, capture_output=True, check=True)
        return done.stdout.decode()

    def change(self, webhook, image, made=None):
        webhook.images = {CART: [self.FIRST], NEXT: image and [image]}
        old = webhook.mutate(made or pod()).result
        return old, webhook.admit(with_image(old, NEXT), old=old)

    @pytest.mark.parametrize("args", [None, ["own", ""]])
    def test_the_new_image_s_words_run(self, webhook, args):
        webhook.images = {CART: [self.FIRST], NEXT: [self.PRINTS]}
        old = webhook.mutate(pod(app("app-2"), app(args=args))).result
        changed = copy.deepcopy(old)
        for container in changed["spec"]["containers"]:
            container["image"] = NEXT
        answer = webhook.admit(changed, old=old)
        assert answer.allowed and answer.result["spec"] == changed["spec"]
        assert self.run(answer.result, self.PRINTS) == "".join(f"[{word}]" for word in args or NEW["cmd"])

    def test_the_app_gets_the_new_libraries_and_none_of_podprof_s_notes(self, webhook):
        _, answer = self.change(webhook, self.SHOWS_ENV)
        assert self.run(answer.result, self.SHOWS_ENV) == f"LD_PRELOAD={AGENT}:libz.so.1\n"

    def test_a_change_back_needs_no_lookup_and_leaves_no_trace(self, webhook):
        old, answer = self.change(webhook, self.PRINTS)
        webhook.images = {}
        assert webhook.admit(with_image(answer.result, CART), old=answer.result).result == old

    @pytest.mark.parametrize("text", [None, f"app {NEXT} entrypoint+cmd  /bin/sh"])
    def test_the_annotation_cannot_be_lost_or_written_by_hand(self, webhook, text):
        current = self.change(webhook, self.PRINTS)[1].result
        edited = copy.deepcopy(current)
        edited["metadata"]["annotations"]["podprof.dev/new-images"] = text or ""
        assert text or not webhook.review("/validate", edited, old=current).allowed
        assert webhook.admit(edited, old=current).result == current

    @pytest.mark.parametrize(("image", "cause"), [(UNKNOWN, "no such image"), ("cart:main", "no fixed version")])
    def test_an_unknown_entrypoint_is_refused_with_the_cause_and_the_cure(self, webhook, image, cause):
        old = webhook.mutate(pod()).result
        assert cause in webhook.mutate(with_image(old, image), old=old).said
        assert "create the pod anew" in webhook.admit(with_image(old, image), old=old).message

    def test_with_its_own_command_it_passes_and_loses_the_old_libraries(self, webhook):
        webhook.images = {CART: [self.FIRST]}
        old = webhook.mutate(pod(app(command=["/usr/bin/env"]))).result
        answer = webhook.admit(with_image(old, UNKNOWN), old=old)
        assert answer.allowed and self.run(answer.result, platform()) == f"LD_PRELOAD={AGENT}\n"

    def test_with_no_launcher_only_the_same_libraries_pass(self, webhook):
        made = pod(annotations={"launcher": "off"})
        assert self.change(webhook, {**self.PRINTS, "preload": "libm.so.6"}, made)[1].allowed
        assert not self.change(webhook, self.PRINTS, made)[1].allowed

    def test_it_waits_for_the_lookup(self, webhook):
        old = webhook.mutate(pod()).result
        webhook.images = {NEXT: None}
        assert webhook.ask("/mutate", review_body(with_image(old, NEXT), old=old))["reply"] is None
