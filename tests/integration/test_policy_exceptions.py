"""Rules that end, against the real webhook and `podprof check`."""

import copy
import datetime

import pytest

from support.admission import Webhook, app, as_list, config_of, offline, owned, pod, status_of, template_of, workload

LATEST = app(image="cart:latest")
CONTROLLER = {"username": "system:serviceaccount:kube-system:replicaset-controller"}
REASON = "moving to release tags, OPS-12"


def day(from_today):
    """Tests keep a day away from each boundary, so that midnight cannot fall in one. test_policy.c has the seconds."""
    return str(datetime.datetime.now(datetime.timezone.utc).date() + datetime.timedelta(days=from_today))


def policy(days_left, otherwise="deny", **exception):
    rule = {"services": ["*cart*"], "until": day(days_left), "reason": REASON, **(exception or {"mode": "audit"})}
    return {"mode": otherwise, "rules": [rule]}


def change_policy(webhook, new):
    webhook.write("policy", new)
    assert webhook.metric('podprof_configuration_stale{file="policy"}') == 0  # this reads the file at once


def test_authors_hear_nothing_then_two_weeks_of_warnings_then_a_refusal(tmp_path):
    made = workload("Deployment", LATEST)
    with Webhook(tmp_path, policy=policy(16)) as webhook:
        answer = webhook.admit(made)
        assert answer.allowed and not answer.warnings
        for days_left in (13, 1):
            change_policy(webhook, policy(days_left))
            answer = webhook.admit(made)
            (warning,) = answer.warnings
            assert answer.allowed and f"exception ({REASON}) ends on {day(days_left)}" in warning
            assert "refused" in warning and '"latest"' in warning and "tag each build" in warning
        assert not webhook.admit(workload("Deployment")).warnings  # it no longer needs the exception
        assert "ends on" not in str(status_of(webhook.admit(pod(LATEST)).result))
        change_policy(webhook, policy(-1))
        answer = webhook.admit(made)
        assert not answer.allowed and f"exception ({REASON}) ended on {day(-1)}" in answer.message


@pytest.mark.parametrize(
    "exception", [{"mode": "audit"}, {"mode": "warn", "service": "old-{image}", "versionFrom": ["label", "tag"]}]
)
def test_its_end_stops_nothing_that_runs(tmp_path, exception):
    with Webhook(tmp_path, policy=policy(1, **exception)) as webhook:
        old = webhook.admit(workload("Deployment", LATEST)).result
        replica = owned(pod(LATEST), "ReplicaSet")
        assert webhook.admit(replica, userInfo=CONTROLLER).allowed
        change_policy(webhook, policy(-1, **exception))
        assert not webhook.admit(old).allowed
        assert webhook.admit(old, old=workload("Deployment")).allowed  # rollout undo
        scaled, restarted, moved_on = (copy.deepcopy(old) for _ in range(3))
        scaled["spec"]["replicas"] = 9
        template_of(restarted)["metadata"]["annotations"]["kubectl.kubernetes.io/restartedAt"] = "2026-12-25T05:30:00Z"
        template_of(moved_on)["spec"]["containers"][0]["image"] = "cart:1.5.0-pod-7"
        assert [webhook.admit(new, old=old).allowed for new in (scaled, restarted, moved_on)] == [True, True, False]
        answer = webhook.admit(replica, userInfo=CONTROLLER)
        assert answer.allowed and config_of(answer.result)["containers"][0]["service"] == "cart"


@pytest.mark.parametrize(
    ("rules", "said"),
    [
        (policy(3, otherwise="warn"), "after that, this gets a warning"),
        (policy(3, otherwise="audit", service="old-{image}"), "after that, new pods are profiled as cart unversioned"),
        (policy(3, otherwise="audit"), None),
        ({"mode": "audit", "rules": [{"mode": "warn", "until": day(3)}]}, None),
        ({"mode": "deny", "rules": [{"mode": "audit", "until": day(3)}, {"mode": "audit"}]}, None),
        (
            {"mode": "deny", "rules": [{"mode": "audit", "until": day(3)}, {"mode": "audit", "until": day(6)}]},
            f"its exception ends on {day(6)}",
        ),
    ],
)
def test_the_warning_says_what_will_change_and_comes_only_if_something_does(rules, said):
    done = offline("check", text=as_list(workload("Deployment", LATEST)), policy=rules)
    assert done.returncode == 0 and (said in done.stdout if said else "ends on" not in done.stdout)


def test_the_end_of_a_larger_budget_is_announced_to_those_who_use_it(tmp_path):
    with Webhook(tmp_path, policy={**policy(3, maxVersionsPerDay=0), "maxVersionsPerDay": 3}) as webhook:
        said = [webhook.review("/mutate", pod(app(image=f"cart:1.{minor}"))).said for minor in range(4)]
    assert ["use up the budget" in text for text in said] == [False, False, True, True]


def test_a_rule_s_reason_comes_with_its_findings(tmp_path):
    rules = [{"mode": "deny", "reason": "see https://wiki.example/releases\n"}]
    with Webhook(tmp_path, policy={"rules": rules}) as webhook:
        assert "reason: see https://wiki.example/releases" in webhook.admit(pod(LATEST)).message
        assert not webhook.admit(pod()).warnings


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("rules:\n- until: 03/04/2027", 'line 2: until "03/04/2027" is not a date; write the rule\'s last day as'),
        ("rules:\n- until: 2027-02-30", "is not a date"),
        ("rules:\n- until: [2027-03-31]", "is not a date"),
        ("until: 2027-03-31", 'unknown key "until" in the policy'),
        ("rules:\n- reason: " + "x" * 1001, "limit of 1000 bytes"),
        ("rules:\n- reason: {a: b}", "must be text"),
    ],
)
def test_a_bad_date_or_reason_is_refused_with_its_line(text, cause):
    done = offline("check", text=as_list(pod()), policy=text)
    assert done.returncode == 2 and cause in done.stderr
