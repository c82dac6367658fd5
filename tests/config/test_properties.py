import re
from pathlib import Path

import pytest

from kpctl.config.resolve import load_config
from kpctl.errors import UsageError

JAVA = r"""
# Saved by Java
bootstrap.servers=kafka\:9093
security.protocol : SASL_SSL
sasl.mechanism = SCRAM-SHA-512  
sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required \
    username='billing' \
    password="a \\"b\\"; c=d";
ssl.endpoint.identification.algorithm=
ssl.truststore.type=PEM
ssl.truststore.location=ca.pem
key.serializer=org.apache.kafka.common.serialization.StringSerializer
max.poll.records=500
fetch.max.wait.ms=100
partition.assignment.strategy=org.apache.kafka.clients.consumer.CooperativeStickyAssignor
schema.registry.url=https://registry
basic.auth.credentials.source=USER_INFO
basic.auth.user.info=key:secret
"""  # noqa: W291


def load(text, *settings):
    Path("client.properties").write_bytes(text.encode())
    return load_config(properties_file=Path("client.properties"), settings=settings)


@pytest.mark.parametrize("text", [JAVA, "\ufeff" + JAVA.replace("\n", "\r\n")], ids=["lf", "crlf"])
def test_a_java_file_is_translated(text):
    config = load(text)
    assert config.bootstrap == "kafka:9093"
    assert config.settings == {
        "security.protocol": "SASL_SSL",
        "sasl.mechanism": "SCRAM-SHA-512",
        "sasl.username": "billing",
        "sasl.password": 'a "b"; c=d',
        "ssl.endpoint.identification.algorithm": "none",
        "ssl.ca.location": "ca.pem",
        "fetch.wait.max.ms": "100",
        "partition.assignment.strategy": "cooperative-sticky",
    }
    assert config.registry == {"url": "https://registry", "basic.auth.user.info": "key:secret"}
    assert not config.notes


def test_a_kcat_file_keeps_its_backslashes():
    text = "metadata.broker.list=k:1\nsasl.password=a\\ub#=\\\nsasl.mechanisms=PLAIN\nkcat.x=1"
    config = load(text)
    assert config.bootstrap == "k:1"
    assert config.settings == {"sasl.password": "a\\ub#=\\", "sasl.mechanism": "PLAIN"}


def test_a_flag_replaces_the_files_setting_under_any_of_its_names():
    config = load("sasl.mechanisms=PLAIN", "sasl.mechanism=SCRAM-SHA-256")
    assert config.settings == {"sasl.mechanism": "SCRAM-SHA-256"}


def test_an_applications_group_and_start_become_defaults_for_consume():
    text = "group.id=billing\nauto.offset.reset=latest"
    assert load(text).settings == {}
    assert load(text).table("consume") == {"group": "billing", "from": "latest"}
    Path("kpctl.toml").write_text('consume.group = "mine"')
    assert load(text).table("consume")["group"] == "mine"


def test_an_applications_unsafe_settings_are_set_aside_by_name():
    config = load("enable.auto.commit=true\nacks=1\ntransactional.id=app")
    assert config.settings == {}
    assert [note.split()[1] for note in config.notes] == [
        "acks=1",
        "enable.auto.commit=true",
        "transactional.id=app",
    ]


def test_javas_oauth_login_becomes_oidc(monkeypatch):
    monkeypatch.setenv("SECRET", "hunter2")
    config = load(
        "sasl.oauthbearer.token.endpoint.url=https://idp/token\n"
        "sasl.login.callback.handler.class=org.apache.kafka.x.OAuthBearerLoginCallbackHandler\n"
        'sasl.jaas.config=x.OAuthBearerLoginModule required clientId="id"'
        ' clientSecret="${env:SECRET}" extension_logicalCluster="lkc-1";'
    )
    assert config.settings == {
        "sasl.oauthbearer.token.endpoint.url": "https://idp/token",
        "sasl.oauthbearer.method": "oidc",
        "sasl.oauthbearer.client.id": "id",
        "sasl.oauthbearer.client.secret": "hunter2",
        "sasl.oauthbearer.extensions": "logicalCluster=lkc-1",
    }


def test_javas_msk_login_becomes_iam():
    config = load(
        "sasl.mechanism=OAUTHBEARER\n"
        "sasl.jaas.config=software.amazon.msk.auth.iam.IAMLoginModule required awsProfileName=p;\n"
        "sasl.client.callback.handler.class=software.amazon.msk.auth.iam.IAMClientCallbackHandler"
    )
    assert config.settings == {"sasl.mechanism": "AWS_MSK_IAM", "aws.profile": "p"}


def test_a_pem_file_given_by_flag_stands_in_for_a_java_trust_store():
    config = load("ssl.truststore.location=t.jks\nssl.truststore.password=x", "ssl.ca.location=c")
    assert config.settings == {"ssl.ca.location": "c"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ssl.truststore.location=t.jks", "keytool -list -rfc -keystore t.jks"),
        ("ssl.keystore.location=k.jks\nssl.keystore.password=hunter2", "keytool -importkeystore"),
        ('sasl.jaas.config=a.Krb5LoginModule required pin="hunter2";', "read only for PLAIN"),
        ('sasl.jaas.config=a.PlainLoginModule required username="a"\npassword="hunter2";', "short"),
        ("sasl.login.callback.handler.class=com.example.Login", "Java code"),
        ("sasl.jaas.config=${file:/run/hunter2:jaas}", "file provider"),
        ("sasl.password=\nhunter2", "unknown client setting in client.properties"),
        ("securty.protocol=SSL", "did you mean security.protocol?"),
        ("client.id=C:\\users", "write two"),
    ],
)
def test_what_cannot_be_carried_over_is_said_plainly(text, message):
    with pytest.raises(UsageError, match=re.escape(message)) as raised:
        load(text)
    assert "client.properties" in str(raised.value)
    assert "hunter2" not in str(raised.value)
