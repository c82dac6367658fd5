"""Find where in the application a Python or Java stack trace ends."""

import re
from functools import lru_cache

_PYTHON_START = b'  File "'
_PYTHON_FRAME = re.compile(rb'  File "(.*)", line \d+, in (\S+)')
_LONGEST_LINE = 1000
_PYTHON_LIBRARY = re.compile(
    r"^<|/(?:site|dist)-packages/|/lib(?:64)?/python3|/Lib/"
    r"|/kpctl/(?:(?:codecs|kafka|pipeline|telemetry)/)?\w+\.py$"
)

_JAVA_LIBRARIES = (
    "java javax jakarta jdk sun com.sun kotlin kotlinx scala akka reactor feign okhttp3 okio "
    "retrofit2 oracle redis.clients tools.jackson software.amazon org.apache org.springframework "
    "org.hibernate org.postgresql org.mariadb org.eclipse org.glassfish org.jboss org.jooq "
    "com.fasterxml com.google com.zaxxer com.mysql com.mongodb com.amazonaws com.microsoft "
    "io.confluent io.netty io.smallrye io.quarkus io.vertx io.grpc io.micrometer io.lettuce "
    "io.opentelemetry io.github.resilience4j"
)
# A frame may begin with its class loader and module, as in `java.base/` and `app//`.
_JAVA_START = rb"\n\tat (?:[\w.@-]*+/){0,2}+"
_JAVA_METHOD = rb"([^(\s]{1,500}+)\("
_JAVA_FRAME = re.compile(_JAVA_START + _JAVA_METHOD)
_JAVA_APPLICATION_FRAME = re.compile(
    rb"%b(?!(?:%b)\.)%b"
    % (_JAVA_START, "|".join(map(re.escape, _JAVA_LIBRARIES.split())).encode(), _JAVA_METHOD)
)
_JAVA_GENERATED = re.compile(r"\$\$[^.]*|(?<=\$)\d+|(?<=\$Proxy)\d+")


def application_frame(trace: bytes) -> str | None:
    """The innermost frame outside libraries, or failing that the innermost of all.

    It has no line number or folder, so it survives a new release or another machine.
    """
    return _python_frame(trace) or _java_frame(trace)


def _python_frame(trace: bytes) -> str | None:
    innermost = None
    start = len(trace)
    while (start := trace.rfind(_PYTHON_START, 0, start)) >= 0:
        end = trace.find(b"\n", start, start + _LONGEST_LINE)
        frame, in_library = _read_python(trace[start : end if end > 0 else start + _LONGEST_LINE])
        if not in_library:
            return frame
        innermost = innermost or frame
    return innermost


@lru_cache(4096)
def _read_python(line: bytes) -> tuple[str | None, bool]:
    if not (found := _PYTHON_FRAME.match(line)):
        return None, True
    path, function = (part.decode(errors="replace") for part in found.groups())
    path = path.replace("\\", "/")
    return f"{path.rpartition('/')[2]}:{function}", bool(_PYTHON_LIBRARY.search(path))


def _java_frame(trace: bytes) -> str | None:
    # The deepest cause comes last, and each cause lists its innermost frame first.
    for pattern in (_JAVA_APPLICATION_FRAME, _JAVA_FRAME):
        end = len(trace)
        while end > 0:
            start = max(trace.rfind(b"\nCaused by: ", 0, end), 0)
            if found := pattern.search(trace, start, end):
                return _read_java(found[1])
            end = start
    return None


@lru_cache(4096)
def _read_java(method: bytes) -> str:
    return _JAVA_GENERATED.sub("", method.decode(errors="replace"))
