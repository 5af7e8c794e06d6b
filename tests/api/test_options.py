"""The public functions' keywords, the flags and a study's keys, held to the declared options."""

import inspect
from pathlib import Path

import pytest

import discourse_probe as dp
from discourse_probe.api.keywords import OPTIONS_OF
from discourse_probe.cli import main
from discourse_probe.config.declaring import flag
from discourse_probe.config.options import DECLARED, FeatureOptions, ModelOptions, Options, ProbeOptions
from discourse_probe.config.spec import FILTERS
from discourse_probe.config.training import TrainingOptions
from discourse_probe.extraction.poolings import get_pooling
from discourse_probe.probing.probes import get_probe
from discourse_probe.studies.study_files import read_study
from discourse_probe.tasks import get_shape

PUBLIC = [value for value in map(vars(dp).get, dp.__all__) if inspect.isfunction(value)]


def keywords(function):
    return inspect.signature(function).parameters


@pytest.mark.parametrize("function", PUBLIC)
def test_every_parameter_is_explicit_and_described(function):
    for name, parameter in keywords(function).items():
        assert parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
        assert f"\n    {name}: " in inspect.getdoc(function), name


@pytest.mark.parametrize("function", OPTIONS_OF)
def test_a_keywords_default_is_the_declared_one(function):
    defaults = {name: keywords(function)[name].default for name in OPTIONS_OF[function]}
    optional = {name: value for name, value in defaults.items() if value is not inspect.Parameter.empty}
    assert Options.parse(optional) == Options.parse({})


def test_every_option_is_a_keyword_where_it_has_an_effect():
    assert set(DECLARED) == {name for options in OPTIONS_OF.values() for name in options}
    stage_two_options = {*FeatureOptions.declared(), *ProbeOptions.declared(), *TrainingOptions.declared()}
    assert stage_two_options <= set(keywords(dp.probe)) & set(keywords(dp.run))
    assert {*FeatureOptions.declared(), *ModelOptions.declared()} <= set(keywords(dp.extract))


@pytest.mark.parametrize("name", ["extract", "probe", "run", "finetune", "predict", "compare", "report"])
def test_each_option_of_a_function_is_a_flag_of_its_command(name):
    flags = {spelling for parameter in main.get_command(None, name).params for spelling in parameter.opts}
    assert set(map(flag, OPTIONS_OF[getattr(dp, name)])) - {"--dry-run"} <= flags


def test_every_filter_is_a_keyword_of_load_results_and_a_flag_of_report():
    flags = {spelling for parameter in main.get_command(None, "report").params for spelling in parameter.opts}
    assert {"model", "eval_data", "erase", "test_folds"} <= set(FILTERS) <= set(keywords(dp.load_results))
    assert {"--" + name.replace("_", "-") for name in FILTERS} <= flags


def test_each_option_of_run_is_a_key_of_a_study():
    texts = {str: '"1"', int: "1", bool: "true"}
    keys = set(OPTIONS_OF[dp.run]) - {"trust_remote_code", "dry_run"}
    Path("s.toml").write_text(
        "".join(f"{key} = {texts[DECLARED[key].value.toml_types[0]]}\n" for key in keys)
    )
    assert [set(experiment) for experiment in read_study(Path("s.toml"), keywords(dp.run))] == [keys]


@pytest.mark.parametrize("find", [get_shape, get_pooling, get_probe])
def test_an_unknown_kind_raises(find):
    with pytest.raises(dp.DprobeError, match=r"Unknown \w+ 'os'"):
        find("os")
