import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def files(package):
    found = (path for path in package.rglob("*") if path.is_file() and path.suffix != ".pyc")
    return {path.relative_to(package) for path in found}


def test_the_wheel_holds_the_whole_package_and_runs_the_demo_elsewhere(tmp_path, offline_cli):
    def run(*command):
        env = {**offline_cli.env, "PYTHONPATH": str(tmp_path / "site")}
        return subprocess.check_output(command, cwd=tmp_path, env=env, text=True)

    offline = ["--no-deps", "--no-index", "--no-build-isolation"]
    run(sys.executable, "-m", "pip", "wheel", *offline, ROOT)
    run(sys.executable, "-m", "pip", "install", *offline, "-t", "site", *tmp_path.glob("*.whl"))
    installed = tmp_path / "site/kpctl"
    assert files(installed) == files(ROOT / "kpctl")
    assert any(path.suffix == ".tcss" for path in files(installed))
    where = run(sys.executable, "-c", "import kpctl; print(kpctl.__file__)")
    assert Path(where.strip()).parent == installed
    assert "replayed" in run(tmp_path / "site/bin/kpctl", "demo").lower()
