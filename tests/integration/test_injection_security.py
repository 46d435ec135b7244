"""The sidecar's securityContext: what OpenShift's SCCs allow, and the uid that decides who owns a projected token."""

import json

import pytest

from support.admission import Webhook, app, as_list, offline, pod, sidecar_of, workload

TOKEN = {"name": "kube-api-access", "projected": {"sources": [{"serviceAccountToken": {"path": "token"}}]}}
DEFAULT, LOCAL = {"type": "RuntimeDefault"}, {"type": "Localhost", "localhostProfile": "strict.json"}


@pytest.fixture(scope="module")
def webhook(tmp_path_factory):
    with Webhook(tmp_path_factory.mktemp("webhook")) as running:
        yield running


def context_of(thing):
    return sidecar_of(thing)["securityContext"]


def run_as(uid, name="app"):
    return app(name, securityContext={"runAsUser": uid})


@pytest.mark.parametrize(
    ("annotations", "of_pod", "of_app", "wanted"),
    [
        ({"openshift.io/scc": "anyuid"}, None, None, None),
        ({"openshift.io/scc": "nonroot"}, None, None, None),
        ({"openshift.io/required-scc": "anyuid"}, None, None, None),
        ({"openshift.io/scc": "restricted-v2"}, DEFAULT, None, DEFAULT),
        ({"openshift.io/scc": "only-one-profile"}, LOCAL, None, None),
        ({"openshift.io/scc": "privileged"}, None, LOCAL, DEFAULT),
        ({}, None, None, DEFAULT),
        ({}, LOCAL, None, DEFAULT),
    ],
)
def test_on_openshift_it_names_only_a_seccomp_profile_that_the_scc_allows(webhook, annotations, of_pod, of_app, wanted):
    made = pod(
        app(securityContext={"seccompProfile": of_app}),
        annotations=annotations,
        securityContext={"seccompProfile": of_pod},
    )
    assert context_of(webhook.mutate(made).result).get("seccompProfile") == wanted


def test_what_an_scc_fills_in_on_its_second_pass_is_left_alone(webhook):
    made = pod(run_as(1000250000), annotations={"openshift.io/scc": "nonroot"}, volumes=[TOKEN])
    injected = webhook.mutate(made).result
    context_of(injected)["capabilities"]["drop"].append("MKNOD")
    assert webhook.mutate(injected).patch == [] and context_of(injected)["runAsUser"] == 1000250000


@pytest.mark.parametrize(
    ("made", "uid"),
    [
        (pod(run_as(1000), run_as(1000, "two"), volumes=[TOKEN]), 1000),
        (pod(run_as(2000), securityContext={"runAsUser": 1000}, volumes=[TOKEN]), 2000),
        (pod(securityContext={"runAsUser": 1000}, volumes=[TOKEN]), None),
        (pod(securityContext={"runAsUser": 0}, volumes=[TOKEN]), None),
        (pod(run_as(0), volumes=[TOKEN]), 0),
        (pod(securityContext={"runAsUser": 0, "fsGroup": 5}, volumes=[TOKEN]), 65532),
        (pod(run_as(1000), run_as(2000, "two"), volumes=[TOKEN]), None),
        (pod(run_as(0), initContainers=[app("setup")], volumes=[TOKEN]), None),
        (pod(run_as(0)), None),
    ],
)
def test_it_takes_the_uid_that_owns_the_app_s_token_and_no_other(webhook, made, uid):
    context = context_of(webhook.mutate(made).result)
    effective = context.get("runAsUser", made["spec"].get("securityContext", {}).get("runAsUser"))
    assert context.get("runAsUser") == uid and context["runAsNonRoot"] == (effective != 0)


@pytest.mark.parametrize("made", [pod(run_as(1000)), pod(securityContext={"runAsUser": 0})], ids=["own", "root"])
def test_a_token_that_a_later_webhook_adds_keeps_its_owner_too(webhook, made):
    injected = webhook.mutate(made).result
    injected["spec"]["volumes"].append(TOKEN)
    context = context_of(webhook.mutate(injected).result)
    is_root = "securityContext" in made["spec"]
    assert (context["runAsUser"], context["runAsNonRoot"]) == ((0, False) if is_root else (1000, True))


def test_a_template_is_taken_to_have_a_token_unless_it_declines_one():
    things = [workload("Deployment", run_as(1000), **spec) for spec in ({}, {"automountServiceAccountToken": False})]
    injected = json.loads(offline("inject", "-o", "json", text=as_list(*things)).stdout)["items"]
    assert [context_of(each).get("runAsUser") for each in injected] == [1000, None]
