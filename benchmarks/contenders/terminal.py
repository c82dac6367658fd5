"""Drive a full-screen program as a person at a terminal does."""

import fcntl
import os
import pty
import re
import select
import signal
import struct
import subprocess
import termios
import time
from contextlib import suppress

COLUMNS, LINES = 160, 48


class Terminal:
    """A program on a pseudo-terminal."""

    def __init__(self, *command):
        self._master, slave = pty.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("HHHH", LINES, COLUMNS, 0, 0))
        settings = {
            "TERM": "xterm-256color",
            "COLUMNS": str(COLUMNS),
            "LINES": str(LINES),
        }
        self.began = time.perf_counter()
        self._process = subprocess.Popen(
            command,
            stdin=slave,
            stdout=slave,
            stderr=slave,
            env={**os.environ, **settings},
            start_new_session=True,
        )
        os.close(slave)
        self._output = b""
        self.scan_ended = None

    def press(self, key):
        self._output = b""
        os.write(self._master, key)

    def redraw(self):
        """Of the whole screen, where the program otherwise draws only what has changed."""
        self._output = b""
        os.kill(self._process.pid, signal.SIGWINCH)

    def wait_for(self, pattern, accept=bool, timeout=60):
        """The first acceptable match in what was drawn since the last key, or None."""
        deadline = time.perf_counter() + timeout
        while (left := deadline - time.perf_counter()) > 0:
            if select.select([self._master], [], [], left)[0]:
                self._output += os.read(self._master, 1 << 16)
                if not self.scan_ended and "✓ complete".encode() in self._output:
                    self.scan_ended = time.perf_counter()
                if found := next(filter(accept, re.finditer(pattern, self._output)), None):
                    return found
        return None

    def quit(self):
        """Returns the peak resident memory, in MB."""
        with suppress(OSError):  # how Linux reports the end
            while True:  # a dialog that is still closing swallows the key
                self.press(b"q")
                self.wait_for(b"(?!)", timeout=0.2)
        os.close(self._master)
        peak = os.wait4(self._process.pid, 0)[2].ru_maxrss
        return peak * 1024 / 1e6
