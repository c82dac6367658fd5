"""The real signer on made-up credentials. Signing is arithmetic: it contacts nothing."""

import base64
import sys
import time

import pytest

from kpctl.errors import ClusterError, UsageError
from kpctl.kafka.msk import with_iam

IAM = {
    "bootstrap.servers": "b-1.x.abc.c2.kafka.eu-west-1.amazonaws.com:9098",
    "sasl.mechanism": "AWS_MSK_IAM",
}


@pytest.fixture(autouse=True)
def credentials(home, monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "AKIAFAKE")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "fake")


def signed_url(settings):
    token, expires = settings["oauth_cb"]("")
    assert 0 < expires - time.time() <= 900
    return base64.urlsafe_b64decode(token + "==").decode()


def test_the_token_is_signed_for_the_brokers_region_and_renewed_with_fresh_keys(monkeypatch):
    settings = with_iam(IAM)
    assert settings["security.protocol"] == "SASL_SSL"
    assert settings["sasl.mechanism"] == "OAUTHBEARER"
    first = signed_url(settings)
    assert first.startswith("https://kafka.eu-west-1.amazonaws.com/?Action=kafka-cluster%3AConnect")
    assert "AKIAFAKE" in first
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "AKIANEXT")
    assert "AKIANEXT" in signed_url(settings)


def test_a_host_that_names_no_region_needs_one():
    private = {**IAM, "bootstrap.servers": "kafka.internal:9098"}
    with pytest.raises(UsageError, match="needs a region"):
        with_iam(private)
    settings = with_iam({**private, "aws.region": "us-east-2"})
    assert "us-east-2" in signed_url(settings)
    assert "aws.region" not in settings


def test_an_unknown_aws_profile_is_named():
    with pytest.raises(ClusterError, match=r"profile \(nobody\) could not be found"):
        with_iam({**IAM, "aws.profile": "nobody"})


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "aws_msk_iam_sasl_signer", None)
    with pytest.raises(UsageError, match=r"pip install '\.\[aws\]'"):
        with_iam(IAM)
