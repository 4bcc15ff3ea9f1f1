import shutil
import sys

import pytest
from installed import CURATE_EXAMPLE, ROOT, install, published_questions, run


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    """The built wheel, installed. It is built from a copy, where no earlier build's files can slip in."""
    source = tmp_path_factory.mktemp("source")
    shutil.copytree(ROOT / "pipelines", source / "pipelines", ignore=shutil.ignore_patterns("*.egg-info"))
    for name in ("setup.py", "pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    run(sys.executable, "-m", "build", "--wheel", cwd=source)
    (built,) = source.glob("dist/*.whl")
    return install(built, tmp_path_factory.mktemp("wheel"))


@pytest.fixture(scope="session")
def local_questions(wheel, tmp_path_factory):
    """What the installed wheel makes of the example log in local mode."""
    folder = tmp_path_factory.mktemp("local")
    wheel.run("benchbuilder", *CURATE_EXAMPLE, cwd=folder)
    return published_questions(folder / "workspace")
