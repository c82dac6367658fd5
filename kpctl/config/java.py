"""Translate the Java client's properties into librdkafka's."""

import os
import re
from collections.abc import Collection
from pathlib import Path

from kpctl.errors import UsageError
from kpctl.kafka import msk

_RENAMED = {
    "fetch.max.wait.ms": "fetch.wait.max.ms",
    "ssl.truststore.certificates": "ssl.ca.pem",
    "ssl.keystore.certificate.chain": "ssl.certificate.pem",
    "ssl.keystore.key": "ssl.key.pem",
    "sasl.oauthbearer.assertion.template.file": "sasl.oauthbearer.assertion.jwt.template.file",
}

# These tune a Java program, and have no bearing on how the cluster is reached.
_IRRELEVANT = re.compile(
    r"""(key|value)\.(de)?serializer | (key|value)\.subject\.name\.strategy | interceptor\.classes
    | (kcat|kafkacat|spring|confluent|metrics?|internal|config\.providers|buffer\.memory)(\..*)?
    | partitioner\..* | share\..* | compression\.\w+\.level | (send|receive)\.buffer\.bytes
    | max\.(poll\.records|block\.ms|request\.size) | default\.api\.timeout\.ms
    | metadata\.(max\.idle\.ms|cluster\.check\.enable) | exclude\.internal\.topics
    | bootstrap\.resolve\.timeout\.ms | socket\.connection\.setup\.timeout\.max\.ms
    | transaction\.two\.phase\.commit\.enable | application\.id | security\.providers
    | specific\.avro\.reader | auto\.register\.schemas | use\.latest\.version
    | ssl\.(protocol|provider|enabled\.protocols|(key|trust)manager\.algorithm|secure\.random\..*)
    | ssl\.(keystore\.type|truststore\.(type|password))
    | sasl\.(login\.(connect|read|refresh|retry)|kerberos\.ticket)\..*
    | sasl\.oauthbearer\.(allow|clock|expected|header|jwks|jwt|scope\.claim)\..*""",
    re.VERBOSE,
)

_ASSIGNORS = {
    "RangeAssignor": "range",
    "RoundRobinAssignor": "roundrobin",
    "CooperativeStickyAssignor": "cooperative-sticky",
}
_LOGIN_OPTIONS = {
    "username": "sasl.username",
    "password": "sasl.password",
    "clientId": "sasl.oauthbearer.client.id",
    "clientSecret": "sasl.oauthbearer.client.secret",
    "scope": "sasl.oauthbearer.scope",
    "awsProfileName": "aws.profile",
    "awsRoleArn": "aws.role.arn",
}
_LOGIN_MODULES = (
    "PlainLoginModule",
    "ScramLoginModule",
    "OAuthBearerLoginModule",
    "IAMLoginModule",
)
_LOGIN_OPTION = re.compile(r"""\b(\w+)\s*=\s*("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[^\s;"']+)""")
_HANDLERS = ("sasl.login.callback.handler.class", "sasl.client.callback.handler.class")
_JKS_MAGIC = bytes.fromhex("feedfeed")


def translate(properties: dict[str, str], elsewhere: Collection[str]) -> dict[str, str]:
    """Names that are not Java's pass through. Raises `UsageError` for what cannot be carried over.

    `elsewhere` names the client settings that other sources give, which may stand in for a store.
    """
    settings = {
        _RENAMED.get(name, name): _from_environment(name, value)
        for name, value in properties.items()
        if not _IRRELEVANT.fullmatch(name)
    }
    given = {*elsewhere, *settings}
    _login(settings)
    _truststore(settings, properties.get("ssl.truststore.type", ""), given)
    _keystore(settings, properties.get("ssl.keystore.type", ""), given)
    for name, value in settings.items():
        if name.endswith(".pem"):
            settings[name] = _pem_lines(value)
    if settings.get("ssl.endpoint.identification.algorithm") == "":
        settings["ssl.endpoint.identification.algorithm"] = "none"
    if "Assignor" in (classes := settings.get("partition.assignment.strategy", "")):
        # Java may list eager and cooperative assignors together; librdkafka may not.
        first = classes.split(",")[0].strip().rpartition(".")[2]
        settings["partition.assignment.strategy"] = _ASSIGNORS.get(first, "range,roundrobin")
    return settings


def _from_environment(name: str, value: str) -> str:
    def substitute(match: re.Match[str]) -> str:
        if match[1] != "env":
            raise UsageError(f"{name} uses Java's {match[1]} provider; only ${{env:NAME}} is read")
        if not (found := os.environ.get(match[2])):
            raise UsageError(f"{name} needs {match[2]}, which is not set")
        return found

    return re.sub(r"\$\{(env|file|dir|directory):([^}]{1,500})\}", substitute, value)


def _login(settings: dict[str, str]) -> None:
    for name in _HANDLERS:
        handler = settings.pop(name, "")
        if handler.startswith("software.amazon.msk."):
            settings["sasl.mechanism"] = msk.MECHANISM
        elif handler and not handler.startswith("org.apache.kafka."):
            raise UsageError(f"{name} is Java code, which kpctl cannot run")
    if "sasl.oauthbearer.token.endpoint.url" in settings:
        settings.setdefault("sasl.oauthbearer.method", "oidc")
    if not (login := settings.pop("sasl.jaas.config", "")):
        return
    if not login.split()[0].endswith(_LOGIN_MODULES):
        raise UsageError("sasl.jaas.config is read only for PLAIN, SCRAM, OAUTHBEARER and MSK IAM")
    options = {name: _unquote(value) for name, value in _LOGIN_OPTION.findall(login)}
    if ("username" in options) != ("password" in options) or not login.endswith(";"):
        raise UsageError(
            'sasl.jaas.config is cut short: it must end like username="..." password="...";'
            " with a backslash after each line but the last"
        )
    for option in ("tokenauth", "awsRoleExternalId", "awsRoleAccessKeyId"):
        if option in options:
            raise UsageError(f"the option {option} of sasl.jaas.config cannot be carried over")
    settings |= {_LOGIN_OPTIONS[k]: v for k, v in options.items() if k in _LOGIN_OPTIONS}
    extensions = [
        f"{name.removeprefix('extension_')}={value}"
        for name, value in options.items()
        if name.startswith("extension_")
    ]
    if extensions:
        settings["sasl.oauthbearer.extensions"] = ",".join(extensions)


def _unquote(value: str) -> str:
    return re.sub(r"\\(.)", r"\1", value[1:-1]) if value[0] in "\"'" else value


def _truststore(settings: dict[str, str], kind: str, given: Collection[str]) -> None:
    store = settings.pop("ssl.truststore.location", "")
    if not store or "ssl.ca.location" in given:
        return
    if kind.upper() != "PEM":
        raise UsageError(
            f"a {kind or 'JKS'} trust store cannot be carried over: run"
            f" `keytool -list -rfc -keystore {store} > ca.pem` and add -X ssl.ca.location=ca.pem"
        )
    settings["ssl.ca.location"] = store


def _keystore(settings: dict[str, str], kind: str, given: Collection[str]) -> None:
    store = settings.pop("ssl.keystore.location", "")
    if not store or "ssl.key.location" in given:
        settings.pop("ssl.keystore.password", None)
    elif kind.upper() == "PEM":
        settings["ssl.key.location"] = settings["ssl.certificate.location"] = store
    elif _is_jks(Path(store)):
        raise UsageError(
            f"a JKS key store cannot be carried over: run `keytool -importkeystore -srckeystore"
            f" {store} -destkeystore client.p12` and set ssl.keystore.location=client.p12"
        )
    else:
        settings["ssl.keystore.location"] = store


def _is_jks(path: Path) -> bool:
    """By content, since keytool writes PKCS#12 whatever the file is called."""
    try:
        with path.open("rb") as file:
            return file.read(4) == _JKS_MAGIC
    except OSError:
        return path.suffix == ".jks"


def _pem_lines(text: str) -> str:
    """A properties file joins a PEM's lines, and OpenSSL needs them apart."""
    parts = re.split(r"(-----[A-Z0-9 ]+-----)", text)
    return "\n".join(line for p in parts for line in ([p] if p[:1] == "-" else p.split())) + "\n"
