import pytest
from installed import CURATE_EXAMPLE, ROOT, install, published_questions

pytestmark = pytest.mark.slow


def test_the_wheel_curates_outside_the_checkout(local_questions):
    assert len({question_id for question_id, *_ in local_questions}) == 16


def test_an_install_from_a_git_url_curates_the_same_questions(local_questions, tmp_path):
    """The URL gives the last commit, so this also finds a file that was never added to git."""
    copy = install(f"git+{ROOT.as_uri()}", tmp_path / "environment")
    copy.run("benchbuilder", *CURATE_EXAMPLE, cwd=tmp_path)
    assert published_questions(tmp_path / "workspace") == local_questions
