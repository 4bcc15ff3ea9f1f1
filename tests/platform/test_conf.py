import pytest
from installed import ROOT

from benchbuilder.config import Config
from benchbuilder.config_file import load_config
from benchbuilder.curation.plan import check_settings
from benchbuilder.llm.endpoint import resolve


@pytest.mark.parametrize("path", sorted((ROOT / "conf").glob("*.yml")), ids=lambda path: path.name)
def test_each_config_loads_and_names_only_models_that_it_has(path):
    config = load_config(path)
    check_settings(config, has_parent=False)
    named = {*config.judge.models, config.judge.baseline} - {None}
    assert named <= {resolve(config, alias).alias for alias in config.models}


def test_the_local_config_spells_out_the_defaults():
    assert load_config(ROOT / "conf" / "local.yml") == Config()
