import base64
import json
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from kpctl import Cluster
from kpctl.config.resolve import load_config
from kpctl.errors import ClusterError, UsageError
from kpctl.kafka import msk
from kpctl.kafka.admin import Admin
from kpctl.kafka.reading import Reader
from tests.support.plain import wait_until
from tests.support.secure import ADMIN, PASSWORD

TLS = {"security.protocol": "SSL", "ssl.ca.location": "ca.pem"}
MUTUAL = {**TLS, "ssl.certificate.location": "admin.pem", "ssl.key.location": "admin.key"}
STRANGER = {**TLS, "ssl.certificate.location": "stranger.pem", "ssl.key.location": "stranger.key"}
SASL = {**TLS, "security.protocol": "SASL_SSL"}
PLAIN = {**SASL, "sasl.mechanism": "PLAIN", "sasl.username": ADMIN, "sasl.password": PASSWORD}
SCRAM = {**PLAIN, "sasl.mechanism": "SCRAM-SHA-512"}
JAVA_TRUST = "ssl.truststore.type=PEM\nssl.truststore.location=ca.pem\n"


@pytest.fixture(autouse=True)
def beside_the_certificates(secure, monkeypatch):
    monkeypatch.chdir(secure.certificates.folder)


def assert_writes_and_reads(secure, cluster):
    name = secure.plain.create(partitions=1)
    producer = cluster.producer()
    producer.produce(name, b"hello")
    assert producer.flush(30) == 0
    with Admin(cluster) as admin, Reader(admin) as reader:
        batches = reader.read(admin.describe(name), {0: range(1)})
        assert [message.value() for batch in batches for message in batch] == [b"hello"]


def from_properties(folder, text, address, *settings):
    (folder / "kpctl.toml").touch()
    (folder / "client.properties").write_text(text)
    files = {"config_file": folder / "kpctl.toml", "properties_file": folder / "client.properties"}
    return load_config(bootstrap=address, settings=settings, timeout=30, **files).cluster


def unsigned_token(life):
    """What Kafka's default OAUTHBEARER validator accepts."""
    now = int(time.time())
    parts = ({"alg": "none"}, {"sub": ADMIN, "iat": now - 1, "exp": now + life})
    encoded = (base64.urlsafe_b64encode(json.dumps(part).encode()).decode() for part in parts)
    return "".join(f"{text.rstrip('=')}." for text in encoded)


@pytest.mark.parametrize(
    ("listener", "settings"),
    [
        pytest.param("TLS", TLS, id="tls"),
        pytest.param("MTLS", MUTUAL, id="mutual tls"),
        pytest.param("SASL", PLAIN, id="plain"),
        pytest.param("SASL", SCRAM, id="scram-512"),
        pytest.param("SASL", {**SCRAM, "sasl.mechanism": "SCRAM-SHA-256"}, id="scram-256"),
    ],
)
def test_every_kind_of_client_signs_in(secure, listener, settings):
    assert_writes_and_reads(secure, Cluster(secure.address(listener), settings, 30))


def test_an_applications_java_file_signs_in_with_scram(secure, tmp_path):
    text = f"""{JAVA_TRUST}security.protocol=SASL_SSL
        sasl.mechanism=SCRAM-SHA-256
        sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required \\
            username="{ADMIN}" password="{PASSWORD}";
        group.id=billing
        group.protocol=consumer
        group.instance.id=billing-1
        session.timeout.ms=45000
        enable.auto.commit=true
        delivery.timeout.ms=120000
        """
    assert_writes_and_reads(secure, from_properties(tmp_path, text, secure.address("SASL")))


@pytest.mark.parametrize("store", ["pkcs12", "pem", "inline"])
def test_javas_key_stores_sign_in_with_mutual_tls(secure, tmp_path, store):
    key, chain = (Path(name).read_text() for name in ("admin.key", "admin.pem"))
    (tmp_path / "both.pem").write_text(key + chain)
    key, chain = (text.strip().replace("\n", " \\\n  ") for text in (key, chain))
    stores = {
        "pkcs12": f"ssl.keystore.location=admin.p12\nssl.keystore.password={PASSWORD}",
        "pem": f"ssl.keystore.type=PEM\nssl.keystore.location={tmp_path}/both.pem",
        "inline": f"ssl.keystore.key={key}\nssl.keystore.certificate.chain={chain}",
    }
    text = f"{JAVA_TRUST}security.protocol=SSL\n{stores[store]}"
    assert_writes_and_reads(secure, from_properties(tmp_path, text, secure.address("MTLS")))


def test_the_advice_for_a_jks_trust_store_works(secure, tmp_path):
    store = tmp_path / "trust.jks"
    create = f"-importcert -noprompt -file ca.pem -storetype JKS -storepass {PASSWORD} -keystore"
    subprocess.run(["keytool", *create.split(), store], check=True, capture_output=True)
    text = f"security.protocol=SSL\nssl.truststore.location={store}"
    with pytest.raises(UsageError, match="cannot be carried over") as raised:
        from_properties(tmp_path, text, secure.address("TLS"))
    advice = str(raised.value).split("`")[1]
    subprocess.run(advice, shell=True, check=True, cwd=tmp_path, input=f"{PASSWORD}\n".encode())
    pem = f"ssl.ca.location={tmp_path}/ca.pem"
    assert_writes_and_reads(secure, from_properties(tmp_path, text, secure.address("TLS"), pem))


class TokenEndpoint(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        known = self.headers["Authorization"] == f"Basic {base64.b64encode(b'id:right').decode()}"
        self.send_response(200 if known else 401)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        answer = {"access_token": unsigned_token(600)} if known else {"error": "invalid_client"}
        self.wfile.write(json.dumps(answer).encode())


def test_oauth_tokens_come_from_the_identity_provider(secure):
    with HTTPServer(("127.0.0.1", 0), TokenEndpoint) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()

        def cluster(secret):
            oidc = {
                "sasl.mechanism": "OAUTHBEARER",
                "sasl.oauthbearer.method": "oidc",
                "sasl.oauthbearer.token.endpoint.url": f"http://127.0.0.1:{server.server_port}/",
                "sasl.oauthbearer.client.id": "id",
                "sasl.oauthbearer.client.secret": secret,
            }
            return Cluster(secure.address("SASL"), SASL | oidc, 30)

        assert_writes_and_reads(secure, cluster("right"))
        with pytest.raises(ClusterError, match="no OAuth token"):
            Admin(cluster("wrong"))
        server.shutdown()


@pytest.mark.parametrize("kind", ["admin_client", "producer", "reader"])
def test_iam_tokens_are_renewed_while_nobody_polls(secure, monkeypatch, kind):
    """Kafka cannot check AWS's signature, so tokens that it can check stand in for the signer's."""
    issued = []

    def sign(_):
        issued.append((unsigned_token(600), time.time() + 1.5))
        return issued[-1]

    monkeypatch.setattr(msk, "sign", sign)
    cluster = Cluster(secure.address("SASL"), {**SASL, "sasl.mechanism": "AWS_MSK_IAM"})
    with getattr(cluster, kind)() as client:
        wait_until(lambda: len(issued) >= 2)
        assert client.list_topics(timeout=30).brokers


@pytest.mark.parametrize(
    ("listener", "settings", "cause"),
    [
        ("SASL", {**PLAIN, "sasl.password": PASSWORD + "!"}, "check the user name and password"),
        ("SASL", {**SCRAM, "sasl.password": PASSWORD + "!"}, "check the user name and password"),
        ("SCRAM", {**PLAIN, "security.protocol": "SASL_PLAINTEXT"}, "mechanisms: SCRAM-SHA-256"),
        ("TLS", {**TLS, "ssl.ca.location": "stranger.pem"}, "certificate is not trusted"),
        ("MTLS", TLS, "wants a client certificate"),
        ("MTLS", STRANGER, "wants a client certificate"),
        ("TLS", PLAIN, "takes no SASL"),
        ("TLS", {}, "if it expects TLS"),
        ("SASL", TLS, "if it expects SASL"),
        ("PLAINTEXT", TLS, "if this port is plaintext"),
    ],
)
def test_a_failed_sign_in_names_its_cause_without_waiting_it_out(secure, listener, settings, cause):
    began = time.monotonic()
    with pytest.raises(ClusterError, match=cause) as raised:
        Admin(Cluster(secure.address(listener), settings, timeout=120))
    assert time.monotonic() - began < 60
    assert PASSWORD not in str(raised.value)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({**TLS, "ssl.ca.location": "gone.pem"}, "gone.pem, which does not exist"),
        ({**TLS, "ssl.keystore.location": "admin.p12", "ssl.keystore.password": "x"}, "not open"),
        (SASL, "set sasl.mechanism"),
        ({**SASL, "sasl.mechanism": "OAUTHBEARER"}, "needs a token"),
    ],
)
def test_settings_that_cannot_work_are_a_usage_error(secure, settings, cause):
    with pytest.raises(UsageError, match=cause):
        Admin(Cluster(secure.address("SASL"), settings))
