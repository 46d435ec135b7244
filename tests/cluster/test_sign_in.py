"""The chart's proxy in a pod, with roles that the real API server judges."""

import json

import pytest

from support.collector import PROFILES, deployment, encode, make_profile
from support.sign_in import cluster_sign_in, let_group_read


@pytest.mark.matrix
def test_a_team_reads_only_its_own_profiles_through_the_proxy(cluster, podprof, namespace, tmp_path):
    with cluster_sign_in(podprof, tmp_path) as site:
        body = {
            "deployment": deployment("ledger"),
            "profileType": "CPU",
            "profileBytes": encode(make_profile({"a": 1})),
        }
        for where in (namespace, "default"):
            token = cluster.kubectl("create", "token", "default", "-n", where, "--audience=podprof").strip()
            assert podprof.request(PROFILES + ":createOffline", "POST", json.dumps(body), token)[0] == 200
        let_group_read(cluster, namespace, "shop-team")

        ana = site.sign_in("ana@example.test", groups=["shop-team"])
        assert [each["namespace"] for each in ana.get("/api/services").json] == [namespace]
        assert ana.get(f"{PROFILES}?namespace=default").status == 403
        bo = site.sign_in("bo@example.test", groups=["system:masters"])
        assert bo.get("/api/services", ("X-Forwarded-Groups", "shop-team")).status == 403
