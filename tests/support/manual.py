"""The README and the pages under docs/, as things to run."""

import re
import shlex
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = {path.name: path for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}
BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)


def renamed(text, names):
    """With each whole word or phrase of `names` replaced."""
    phrases = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    return re.sub(rf"(?!\B\w)(?:{phrases})(?!\w)", lambda found: names[found[0]], text)


def blocks(page, names=None):
    """Each fenced block's language and text."""
    text = PAGES[page].read_text()
    return BLOCK.findall(renamed(text, names) if names else text)


def commands(page, names):
    """The arguments of each `kpctl` command in the page's shell blocks."""
    script = "".join(text for language, text in blocks(page, names) if language == "sh")
    return [shlex.split(line)[1:] for line in script.replace("\\\n", "").splitlines()]
