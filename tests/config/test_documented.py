import re
from pathlib import Path

import pytest

from kpctl.config.file import open_config_file
from kpctl.config.resolve import load_config

DOCS = Path(__file__).parents[2] / "docs"
EXAMPLES = [
    pytest.param(example, id=page)
    for page in ("configuration.md", "security.md")
    for example in re.findall(r"```toml\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)
]


@pytest.mark.parametrize("example", EXAMPLES)
def test_the_client_accepts_every_documented_setting(example, monkeypatch):
    for variable in re.findall(r"\$\{(\w+)\}", example):
        monkeypatch.setenv(variable, "hunter2")
    Path("kpctl.toml").write_text(example)
    for profile in open_config_file(None).profiles or [None]:
        config = load_config(profile=profile)
        assert config.bootstrap or config.settings
        assert "hunter2" not in repr(config)
