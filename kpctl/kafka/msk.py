"""Amazon MSK's IAM sign-in, which is OAUTHBEARER with a token that AWS credentials sign."""

import os
import re
from collections.abc import Mapping
from typing import Any

from kpctl.errors import ClusterError, UsageError, missing_extra

MECHANISM = "AWS_MSK_IAM"
SETTINGS = ("aws.region", "aws.profile", "aws.role.arn")

_REGION_IN_HOST = re.compile(r"\.kafka(?:-serverless)?\.([a-z0-9-]+)\.amazonaws\.com")


def with_iam(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings as the client takes them. Raises `ClusterError` when nothing can sign."""
    known = {name: value for name, value in settings.items() if name not in SETTINGS}
    if settings.get("sasl.mechanism") != MECHANISM:
        return known
    # The client calls back on a thread of its own, where a failure's reason is lost.
    unused = [sign(settings)]
    return {
        "security.protocol": "SASL_SSL",
        **known,
        "sasl.mechanism": "OAUTHBEARER",
        "oauth_cb": lambda _: unused.pop() if unused else sign(settings),
    }


def sign(settings: Mapping[str, Any]) -> tuple[str, float]:
    """A token, and when it expires in epoch seconds."""
    try:
        from aws_msk_iam_sasl_signer import MSKAuthTokenProvider as signer
    except ImportError:
        raise missing_extra("MSK IAM", "aws") from None

    region = _region(settings)
    try:
        if role := settings.get("aws.role.arn"):
            token, expires = signer.generate_auth_token_from_role_arn(region, role)
        elif profile := settings.get("aws.profile"):
            token, expires = signer.generate_auth_token_from_profile(region, profile)
        else:
            token, expires = signer.generate_auth_token(region)
    except AttributeError:  # how the signer fails when it finds no credentials
        raise ClusterError(
            "MSK IAM found no AWS credentials: set AWS_PROFILE, or AWS_ACCESS_KEY_ID and its secret"
        ) from None
    except Exception as error:
        raise ClusterError(f"MSK IAM cannot sign in: {error}") from None
    return token, expires / 1000


def _region(settings: Mapping[str, Any]) -> str:
    in_host = _REGION_IN_HOST.search(settings["bootstrap.servers"])
    region = (
        settings.get("aws.region")
        or (in_host and in_host[1])
        or os.environ.get("AWS_REGION")
        or os.environ.get("AWS_DEFAULT_REGION")
    )
    if not region:
        raise UsageError("MSK IAM needs a region: give -X aws.region=NAME or set AWS_REGION")
    return region
