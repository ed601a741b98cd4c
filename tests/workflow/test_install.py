"""What is built from the repository runs outside it."""

import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from equate_lib import bundled


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_the_example(tmp_path, source):
    def succeeds(*arguments):
        done = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    if source == "wheel":
        succeeds(sys.executable, "-m", "build", "--no-isolation", "-o", tmp_path, bundled.ROOT)
        (target,) = tmp_path.glob("*.whl")
    elif (bundled.ROOT / ".git").exists():
        target = f"git+{bundled.ROOT.as_uri()}"
    else:
        pytest.skip("this is not a git checkout")
    # The new environment borrows this one's libraries, so that nothing is downloaded.
    home = tmp_path / "environment"
    venv.create(home)
    libraries = Path(sysconfig.get_path("purelib", vars={"base": home}))
    (libraries / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    install = ["install", "--no-deps", "--no-build-isolation", "--no-index", "--ignore-installed"]
    succeeds(home / "bin/python", "-m", "pip", *install, target)
    where = succeeds(
        home / "bin/python", "-c", "from equate_lib import bundled as b; print(b.ROOT)"
    )
    assert Path(where.strip()).is_relative_to(home.resolve())

    succeeds(home / "bin/equate", "init", "project")
    said = succeeds(home / "bin/equate", "run", "project/config.yaml", "--out", "results")
    assert "Mean-mean      A = 0.713" in said
    assert (tmp_path / "results/briggs/report.pdf").read_bytes().startswith(b"%PDF")
