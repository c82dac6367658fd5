"""What kpctl raises. Each message says what happened and what to do next, in one line."""

PROBLEM_FOUND = 3
"""Exit code of `check` and `doctor` when they ran fully and found something."""


class KpctlError(Exception):
    """The root of kpctl's errors. The command line exits with `exit_code`."""

    exit_code = 1


class UsageError(KpctlError):
    """A bad flag, filter, config or handler reference. Nothing changed."""

    exit_code = 2


class ClusterError(KpctlError):
    """Could not find out: the broker, authentication, or an incomplete scan."""

    exit_code = 4


class MissingTopic(ClusterError):
    """The cluster says the topic does not exist."""


class Denied(ClusterError):
    """The cluster's ACLs refuse the request."""


class StoppedPartway(KpctlError):
    """Some of the work is done. Running the same command again continues it."""

    exit_code = 5


class Refused(KpctlError):
    """A guard said no, or nobody was there to confirm. Nothing changed."""

    exit_code = 6


def missing_extra(feature: str, extra: str) -> UsageError:
    return UsageError(
        f"{feature} needs the '{extra}' extra: in kpctl's source folder, pip install '.[{extra}]'"
    )
