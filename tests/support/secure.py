"""Real Kafka with TLS, every SASL mechanism and ACLs. Its plain listener is the administrator's."""

import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from confluent_kafka import KafkaException
from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from kpctl import Cluster
from tests.support.availability import own_kafka, unavailable
from tests.support.plain import PlainKafka, unique, wait_until

PASSWORD = "hunter2-correct-horse"
ADMIN = "admin"
"""May do anything, and signs in by password, token or certificate."""

_LISTENERS = {"TLS": "SSL", "MTLS": "SSL", "SASL": "SASL_SSL", "SCRAM": "SASL_PLAINTEXT"}
_MODULES = "org.apache.kafka.common.security"


class Certificates:
    """An authority `ca` that signed `broker` and `admin`, and a `stranger` that it did not."""

    def __init__(self, folder):
        self.folder = folder
        signed = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:false"]
        self._make("ca")
        self._make("stranger")
        self._make("broker", *signed, "-addext", "subjectAltName=IP:127.0.0.1")
        self._make(ADMIN, *signed)
        for name in ("broker", ADMIN):
            pair = ["-in", f"{name}.pem", "-inkey", f"{name}.key"]
            self._openssl(
                "pkcs12", "-export", *pair, "-out", f"{name}.p12", "-passout", f"pass:{PASSWORD}"
            )

    def __getitem__(self, name):
        return str(self.folder / name)

    def _make(self, name, *options):
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
        files = ["-keyout", f"{name}.key", "-out", f"{name}.pem"]
        self._openssl("req", "-x509", *key, *files, "-subj", f"/CN={name}", *options)

    def _openssl(self, *arguments):
        subprocess.run(["openssl", *arguments], cwd=self.folder, check=True, capture_output=True)


@dataclass(frozen=True)
class User:
    name: str
    bootstrap: str

    @property
    def settings(self):
        return {
            "security.protocol": "SASL_PLAINTEXT",
            "sasl.mechanism": "SCRAM-SHA-256",
            "sasl.username": self.name,
            "sasl.password": PASSWORD,
        }

    @property
    def cluster(self):
        return Cluster(self.bootstrap, self.settings, timeout=30)

    @property
    def flags(self):
        """The options that make a kpctl command run as this user."""
        return ["-b", self.bootstrap, *(f"-X{k}={v}" for k, v in self.settings.items())]


class SecureKafka:
    """A permission is `(operation, resource type, name)`, such as `("Read", "Topic", "orders")`."""

    def __init__(self, brokers, certificates):
        self.brokers = brokers
        self.address = brokers.address
        self.certificates = certificates
        self.plain = PlainKafka(brokers.address())
        self._register(ADMIN, ScramMechanism.SCRAM_SHA_256)
        self._register(ADMIN, ScramMechanism.SCRAM_SHA_512)

    def user(self, *permissions):
        """A new user who has these permissions and no others."""
        user = User(unique("user"), self.address("SCRAM"))
        self._register(user.name, ScramMechanism.SCRAM_SHA_256)
        self.allow(user, *permissions)
        return user

    def allow(self, user, *permissions):
        if permissions:
            bindings = [AclBinding(*_acl(user, *permission)) for permission in permissions]
            for created in self.plain.admin.create_acls(bindings).values():
                created.result()
            wait_until(lambda: self._holds(user, permissions[-1]))

    def withdraw(self, user, permission):
        [deleted] = self.plain.admin.delete_acls([_filter(user, permission)]).values()
        assert deleted.result(), f"{user.name} never had {permission}"
        wait_until(lambda: not self._holds(user, permission))

    def _holds(self, user, permission):
        return self.plain.admin.describe_acls(_filter(user, permission)).result()

    def _register(self, name, mechanism):
        def known():
            try:
                found = self.plain.admin.describe_user_scram_credentials([name])[name].result()
            except KafkaException:
                return False
            return mechanism in [info.mechanism for info in found.scram_credential_infos]

        credential = ScramCredentialInfo(mechanism, 4096)
        change = UserScramCredentialUpsertion(name, credential, PASSWORD.encode())
        self.plain.admin.alter_user_scram_credentials([change])[name].result()
        wait_until(known)


def _acl(user, operation, resource, name):
    """Kafka's documents write `DescribeConfigs` where the client writes `DESCRIBE_CONFIGS`."""
    resource, operation = (
        "".join(f"_{c}" if c.isupper() else c for c in word)[1:] for word in (resource, operation)
    )
    return resource, name, "literal", f"User:{user.name}", "*", operation, "allow"


def _filter(user, permission):
    return AclBindingFilter(*_acl(user, *permission))


@contextmanager
def secure_kafka(nodes=1, **options):
    """Listeners: `TLS`, `MTLS`, `SASL` (every mechanism, over TLS) and `SCRAM` (without TLS)."""
    if not shutil.which("openssl"):
        unavailable("the secured broker needs `openssl` on PATH")
    with tempfile.TemporaryDirectory(prefix="kpctl-certificates-") as folder:
        certificates = Certificates(Path(folder))
        properties = _properties(certificates)
        with own_kafka(nodes, listeners=_LISTENERS, properties=properties, **options) as brokers:
            yield SecureKafka(brokers, certificates)


def _properties(certificates):
    scram = f"{_MODULES}.scram.ScramLoginModule required;"
    logins = {
        "sasl.plain": f'{_MODULES}.plain.PlainLoginModule required user_{ADMIN}="{PASSWORD}";',
        "sasl.oauthbearer": f"{_MODULES}.oauthbearer.OAuthBearerLoginModule required"
        ' unsecuredLoginStringClaim_sub="broker";',
        "sasl.scram-sha-256": scram,
        "sasl.scram-sha-512": scram,
        "scram.scram-sha-256": scram,
    }
    return {
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": f"User:ANONYMOUS;User:{ADMIN};User:CN={ADMIN}",
        "ssl.keystore.type": "PKCS12",
        "ssl.keystore.location": certificates["broker.p12"],
        "ssl.keystore.password": PASSWORD,
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": certificates["ca.pem"],
        "listener.name.mtls.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
        "listener.name.scram.sasl.enabled.mechanisms": "SCRAM-SHA-256",
        **{f"listener.name.{name}.sasl.jaas.config": login for name, login in logins.items()},
    }
