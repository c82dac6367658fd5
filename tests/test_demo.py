import re
import subprocess

from tests.support.broker import free_port


def test_the_demo_replays_its_dead_letters_whatever_the_user_has_configured(offline_cli):
    offline_cli.write("kpctl.toml", "read_only = true\n")
    out = offline_cli("demo", env={"KPCTL_BOOTSTRAP": f"127.0.0.1:{free_port()}"}).out

    def numbers(pattern):
        return [int(number.replace(",", "")) for number in re.search(pattern, out).groups()]

    handled, omitted, dead = numbers(r"([\d,]+) handled, (\d+) omitted, (\d+) dead letters")
    recovered, again = numbers(r"(\d+) of the replayed orders were handled\. (\d+) have")
    assert handled + omitted + dead == 3000
    assert numbers(r"Sent (\d+) of") == [dead] == [recovered + again]
    assert 0 < again < recovered
    assert f"{again} open, {dead} replayed" in out


def test_serve_keeps_the_cluster_up_for_another_terminal(offline_cli):
    demo = offline_cli.start("demo", "--serve", stdout=subprocess.PIPE, text=True)
    address = next(line for line in demo.stdout if "KPCTL_BOOTSTRAP=" in line).split("=")[1].strip()
    stats = offline_cli("dlq", "stats", "billing-orders-deadletter", "-b", address, "-o", "json")
    assert len(stats.json()["causes"]) == 4
    demo.terminate()
    assert demo.wait(60) == 0
