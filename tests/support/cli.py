"""Run the kpctl command as a user would."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

KPCTL = Path(sys.executable).with_name("kpctl")


@dataclass
class Result:
    code: int
    raw: bytes
    err: str

    @property
    def out(self):
        return self.raw.decode()

    def json(self):
        return json.loads(self.raw)

    def jsonl(self):
        return [json.loads(line) for line in self.raw.splitlines()]


class Cli:
    """Runs in `folder`, which is also the home folder, so no real config is read."""

    def __init__(self, folder, bootstrap=None):
        self.folder = folder
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("KPCTL_", "XDG_"))}
        self.env = {**inherited, "HOME": str(folder), "COLUMNS": "160"}
        if bootstrap:
            self.env["KPCTL_BOOTSTRAP"] = bootstrap
        self._started = []

    def __call__(self, *args, expect=0, stdin=b"", env=None, timeout=180):
        """Waits for the command and checks its exit code, unless `expect` is None."""
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = self.start(*args, env=env, **pipes)
        out, err = process.communicate(stdin, timeout)
        result = Result(process.returncode, out, err.decode(errors="replace"))
        assert expect in (None, result.code), f"exit {result.code}: {result.err}"
        return result

    def start(self, *args, env=None, **popen):
        """Returns the running process. It is killed when the test ends."""
        process = subprocess.Popen(
            [KPCTL, *map(str, args)],
            cwd=self.folder,
            env={**self.env, **(env or {})},
            **{"stdin": subprocess.DEVNULL, **popen},
        )
        self._started.append(process)
        return process

    def write(self, name, text):
        path = self.folder / name
        path.write_text(text)
        return path

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._started:
            process.kill()
            process.wait()
