"""The webhook on another port than the kubelet's, as Fargate needs."""

import pytest


@pytest.mark.matrix
def test_the_api_server_reaches_the_webhook_on_another_port(podprof):
    with podprof.configured({"webhook": {"port": 9443}}):
        assert {pod["spec"]["containers"][0]["ports"][0]["containerPort"] for pod in podprof.pods("webhook")} == {9443}
        assert podprof.injects()
