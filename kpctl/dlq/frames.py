"""Find where in the application a Python or Java stack trace ends."""

import re
from functools import lru_cache

_CACHED = 512
_LONGEST_RUN = 32_000

_PYTHON_START = b'  File "'
_PYTHON_FRAME = re.compile(rb'  File "([^"\n]++)", line \d++, in (\S{1,200})')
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

    It has no line number or folder, so it survives a new release or another machine. Only runs
    of frames are cached, since the messages around them differ from record to record.
    """
    last = trace.rfind(_PYTHON_START)
    if last >= 0:
        end = trace.find(b"\n", last) + 1 or len(trace)
        if frame := _python_frame(trace[max(end - _LONGEST_RUN, 0) : end]):
            return frame
    # In Java the deepest cause comes last, and each cause lists its innermost frame first.
    innermost = None
    end = len(trace)
    while end > 0:
        start = max(trace.rfind(b"\nCaused by: ", 0, end), 0)
        if (first := trace.find(b"\n\tat ", start, end)) >= 0:
            frame, in_library = _java_frame(trace[first : min(end, first + _LONGEST_RUN)])
            if not in_library:
                return frame
            innermost = innermost or frame
        end = start
    return innermost


@lru_cache(_CACHED)
def _python_frame(frames: bytes) -> str | None:
    innermost = None
    start = len(frames)
    while (start := frames.rfind(_PYTHON_START, 0, start)) >= 0:
        if found := _PYTHON_FRAME.match(frames, start):
            frame, in_library = _read_python(*found.groups())
            if not in_library:
                return frame
            innermost = innermost or frame
    return innermost


@lru_cache(_CACHED)
def _read_python(file: bytes, function: bytes) -> tuple[str, bool]:
    path = file.decode(errors="replace").replace("\\", "/")
    frame = f"{path.rpartition('/')[2]}:{function.decode(errors='replace')}"
    return frame, bool(_PYTHON_LIBRARY.search(path))


@lru_cache(_CACHED)
def _java_frame(frames: bytes) -> tuple[str | None, bool]:
    own = _JAVA_APPLICATION_FRAME.search(frames)
    found = own or _JAVA_FRAME.search(frames)
    return _JAVA_GENERATED.sub("", found[1].decode(errors="replace")) if found else None, not own
