"""`kpctl doctor`."""

from collections import Counter
from dataclasses import asdict
from typing import Annotated

import typer

from kpctl.cli.common import Common, Output
from kpctl.cli.completion import complete_topic
from kpctl.cli.consume_options import RetryOptions, given
from kpctl.cli.output import print_json, print_json_rows, styled
from kpctl.doctor.findings import Finding, Status
from kpctl.errors import PROBLEM_FOUND
from kpctl.text import plural, printable

_COLOURS = {Status.OK: "green", Status.WARNING: "yellow", Status.PROBLEM: "red"}


def doctor(
    retrying: RetryOptions,
    common: Common,
    queues: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[DEADLETTER_TOPIC]...",
            help="Check that these can be browsed, replayed and purged.",
            autocompletion=complete_topic,
        ),
    ] = None,
    topics: Annotated[
        list[str] | None,
        typer.Option(
            "-t",
            "--topic",
            metavar="TOPIC",
            help="Check a consumer of this topic.",
            autocompletion=complete_topic,
        ),
    ] = None,
    group: Annotated[
        str | None, typer.Option("-g", "--group", metavar="GROUP", help="That consumer's group.")
    ] = None,
) -> None:
    """Check the connection, permissions and topics, and say how to fix each finding.

    It changes nothing, and exits 3 when it finds a problem.

    Example: kpctl doctor -t orders -g billing
    """
    from kpctl.doctor.diagnosis import diagnose

    common.announce_cluster()
    flags = given(retrying, topics=topics, group=group or None)
    findings = diagnose(common.config, queues or (), flags)
    counts = Counter(finding.status for finding in findings)
    rows = [asdict(finding) for finding in findings]
    if common.output is Output.JSON:
        print_json({"healthy": not counts[Status.PROBLEM], "findings": rows}, common.output)
    elif common.output is Output.JSONL:
        print_json_rows(rows, common.output)
    else:
        _print_by_subject(findings)
        problems, warnings = (plural(counts[s], s) for s in (Status.PROBLEM, Status.WARNING))
        print(f"\n{problems}, {warnings}, {counts[Status.UNKNOWN]} unknown")
    if counts[Status.PROBLEM]:
        raise typer.Exit(PROBLEM_FOUND)


def _print_by_subject(findings: list[Finding]) -> None:
    subjects: dict[str, list[Finding]] = {}
    for finding in findings:
        subjects.setdefault(finding.subject, []).append(finding)
    for subject, about in subjects.items():
        print(styled(printable(subject), bold=True))
        for finding in about:
            status = styled(f"{finding.status:8}", fg=_COLOURS.get(finding.status))
            print(f"  {status} {finding.check:13} {printable(finding.detail)}")
            if finding.fix:
                print(f"  {'':8} {'fix':13} {printable(finding.fix)}")
