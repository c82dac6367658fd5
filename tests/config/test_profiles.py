import pickle
import re
from pathlib import Path

import pytest
from platformdirs import user_config_path

from kpctl.config.resolve import load_config
from kpctl.errors import Refused, UsageError

TOML = """
bootstrap = "dev:9092"
timeout = "20s"

[client]
client.id = "on-call"

[consume]
group = "billing"
retries = 5

[profiles.prod]
bootstrap = ["one:9093", "two:9093"]
read_only = true
consume.retries = 9

[profiles.prod.client]
"sasl.username" = "billing"
sasl.password = "${PROD_PASSWORD}"
enable.ssl.certificate.verification = true
socket.timeout.ms = 5000

[profiles.prod.registry]
url = "https://me:${PROD_PASSWORD}@registry"
max.retries = 1
"""
SECRET = "s3cret/with@odd$chars"


def write(text, name="kpctl.toml"):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


@pytest.fixture
def profiles(monkeypatch):
    write(TOML)
    monkeypatch.setenv("PROD_PASSWORD", SECRET)


def test_a_profile_is_laid_over_the_top_level(profiles):
    config = load_config(profile="prod")
    assert (config.bootstrap, config.timeout) == ("one:9093,two:9093", 20)
    assert config.settings == {
        "client.id": "on-call",
        "sasl.username": "billing",
        "sasl.password": SECRET,
        "enable.ssl.certificate.verification": "true",
        "socket.timeout.ms": "5000",
    }
    assert config.registry == {"url": f"https://me:{SECRET}@registry", "max.retries": 1}
    assert config.table("consume") == {"group": "billing", "retries": 9}
    assert config.label == "one:9093,two:9093 (profile prod, read-only)"
    with pytest.raises(Refused, match="cannot produce: read_only"):
        config.require_writable("produce")


def test_flags_beat_the_environment_which_beats_files(profiles, monkeypatch):
    assert load_config().bootstrap == "dev:9092"
    client = write("bootstrap.servers=props:1", "client.properties")
    assert load_config(properties_file=client).bootstrap == "props:1"
    monkeypatch.setenv("KPCTL_BOOTSTRAP", "env:1")
    monkeypatch.setenv("KPCTL_TIMEOUT", "3s")
    assert (load_config(properties_file=client).bootstrap, load_config().timeout) == ("env:1", 3)
    assert load_config(settings=["metadata.broker.list=x:1"]).bootstrap == "x:1"
    config = load_config(bootstrap="b:1", settings=["bootstrap.servers=x:1"], timeout="1s")
    assert (config.bootstrap, config.timeout) == ("b:1", 1)


def test_a_variable_left_in_the_shell_does_not_redirect_the_profile_flag(profiles, monkeypatch):
    monkeypatch.setenv("KPCTL_BOOTSTRAP", "elsewhere:1")
    assert load_config(profile="prod").bootstrap == "one:9093,two:9093"
    monkeypatch.setenv("KPCTL_PROFILE", "prod")
    assert (load_config().profile, load_config().bootstrap) == ("prod", "elsewhere:1")


def test_the_local_file_comes_before_the_users_and_a_named_one_before_both():
    write('bootstrap = "user:1"', user_config_path("kpctl") / "kpctl.toml")
    assert load_config().bootstrap == "user:1"
    write('profile = "a"\nprofiles.a.bootstrap = "local:1"')
    assert load_config().bootstrap == "local:1"
    assert load_config(config_file=write('bootstrap = "named:1"', "x.toml")).bootstrap == "named:1"


def test_paths_are_relative_to_the_file_that_holds_them():
    write("sasl.username=me", "etc/client.properties")
    text = 'properties = "client.properties"\nclient.ssl.ca.location = "ca.pem"'
    config = load_config(config_file=write(text, "etc/kpctl.toml"))
    assert config.settings == {"sasl.username": "me", "ssl.ca.location": "etc/ca.pem"}


def test_a_secret_is_needed_only_when_it_is_used(profiles, monkeypatch):
    monkeypatch.setenv("PROD_PASSWORD", "")
    assert load_config().bootstrap == "dev:9092"
    with pytest.raises(UsageError, match=r"\[profiles.prod\] needs PROD_PASSWORD"):
        load_config(profile="prod")


def test_a_doubled_dollar_is_literal_and_commands_are_left_to_their_shell():
    write('client.sasl.password = "a$${B}$c"\nconsume.exec = "echo ${HOME}"')
    assert load_config().settings == {"sasl.password": "a${B}$c"}
    assert load_config().table("consume") == {"exec": "echo ${HOME}"}


def test_a_file_saved_on_windows_reads_like_a_clean_one(profiles):
    clean = load_config(profile="prod")
    write("\ufeff" + TOML.replace("\n", "\r\n"))
    assert load_config(profile="prod") == clean


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('bootstap = "a:1"', "did you mean bootstrap?"),
        ("[profiles.other]\nreadonly = true", "did you mean read_only?"),
        ('read_only = "false"', "must be true or false"),
        ("[profile.prod]", "[profiles.NAME]"),
        ("profiles.prod = 1", "must be a table"),
        ('sasl.password = "hunter2"', "go under [client]"),
        ('client.sasl.pasword = "hunter2"', "did you mean sasl.password?"),
        ("client.sasl.password = hunter2", "not valid TOML: Invalid value (at"),
        ('client.security.protocol = "TLS"', 'Invalid value "TLS"'),
        ("client.acks = 0", "acks=0 is refused"),
        ('registry.uri = "http://r"\nregistry.urll = ""', "unknown key 'uri'"),
        ('registry.timeout = "soon"', "must be a number"),
        ('profile = "prd"\n[profiles.prod]', "did you mean prod?"),
        ('client.sasl.password = "hunter2\\u0000"', "NUL character"),
        ("timeout = 0", "above zero"),
        ('timeout = "soon"', "bad timeout in kpctl.toml"),
        ('properties = "gone.properties"', "cannot read gone.properties"),
        pytest.param("a = " + "[" * 5000, "too deeply|not valid TOML", id="deep"),
        pytest.param("#" * 2_000_000, "over 1 MB", id="large"),
        pytest.param("read_only = true".encode("utf-16"), "save it as UTF-8", id="utf-16"),
    ],
)
def test_a_bad_file_is_an_error_that_names_the_cause_and_no_secret(text, message):
    write(text)
    with pytest.raises(UsageError, match=re.escape(message).replace(r"\|", "|")) as raised:
        load_config()
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"settings": ["sasl.password:hunter2"]}, "KEY=VALUE"),
        ({"settings": ["hunter2=="]}, "unknown client setting in -X"),
        ({"settings": ["lingerms=5"]}, "did you mean linger.ms?"),
        ({"settings": ["error_cb=hunter2"]}, "bad setting in -X"),
        ({"settings": ["topic.request.required.acks=1"]}, "acks=1 is refused"),
        ({"settings": ["enable.auto.offset.store=true"]}, "is refused"),
        ({"bootstrap": ""}, "-b is empty"),
        ({"bootstrap": "me:hunter2@kafka:9092"}, "takes no login"),
        ({"bootstrap": "kafka:90920"}, "must be written HOST:PORT"),
        ({"profile": "prod"}, "which does not exist"),
        ({"config_file": Path("gone.toml")}, "cannot read gone.toml"),
        ({}, "no broker address: give -b"),
    ],
)
def test_a_bad_flag_is_an_error_that_names_the_cause_and_no_secret(flags, message):
    with pytest.raises(UsageError, match=re.escape(message)) as raised:
        _ = load_config(**flags).cluster
    assert "hunter2" not in str(raised.value)


def test_a_config_and_its_cluster_can_be_pickled_and_print_no_secret(profiles):
    config = load_config(profile="prod")
    assert pickle.loads(pickle.dumps(config)) == config
    assert pickle.loads(pickle.dumps(config.cluster)) == config.cluster
    assert "s3cret" not in f"{config} {config.cluster}"


def test_config_show_gives_each_source_and_masks_secrets(profiles, offline_cli):
    write(TOML + '[telemetry]\npush_gateway = "https://u:s3cret@gateway/?token=s3cret"')
    command = ("config", "show", "--profile", "prod", "-X", "ssl.key.password=s3cret")
    result = offline_cli(*command, "-o", "json", env={"KPCTL_TIMEOUT": "3s"})
    shown = {row["name"]: (row["value"], row["source"]) for row in result.json()}
    assert shown["client.sasl.password"] == ("********", "kpctl.toml [profiles.prod]")
    assert shown["client.ssl.key.password"] == ("********", "-X")
    assert shown["registry.url"][0] == "https://********@registry"
    assert shown["timeout"] == ("3s", "KPCTL_TIMEOUT")
    assert shown["consume.group"] == ("billing", "kpctl.toml")
    table = offline_cli(*command).out
    assert re.search(r"^read_only +true +kpctl.toml \[profiles.prod\]$", table, re.MULTILINE)
    assert "s3cret" not in table + result.out + result.err


@pytest.mark.parametrize("address", ["https://me:hun,ter2@host", "me:hun ter2@host:9092"])
def test_a_password_in_an_address_is_never_shown(address):
    config = load_config(bootstrap=address)
    with pytest.raises(UsageError, match="takes no login") as refusal:
        _ = config.cluster
    shown = f"{config.origins} {refusal.value}"
    assert "hun" not in shown and "ter2" not in shown


def test_reading_the_settings_loads_no_plugin():
    assert load_config(settings=["plugin.library.paths=/not/there"]).settings


@pytest.mark.parametrize(
    ("line", "meant"),
    [
        ("consume.retires = 1", "retries"),
        ("consume.topics.orders.handlr = 'a:b'", "handler"),
        ("telemetry.metrcs = 1", "metrics"),
        ("dialects.acme.grup = 'g'", "group"),
    ],
)
def test_config_show_finds_a_misspelt_key_in_any_table(offline_cli, line, meant):
    write(line)
    assert f"did you mean {meant}?" in offline_cli("config", "show", expect=2).err
