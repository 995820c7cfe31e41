"""An option overrides a variable, which overrides the default."""

import os

import pytest
from typer.testing import CliRunner

from avowal.cli import commands
from avowal.settings import VARIABLE_PREFIX, ServerSettings, get_variable_name, render_reference
from support import ROOT


@pytest.fixture
def invoke_serve(monkeypatch):
    """Runs `avowal serve` without starting the service. Returns the command's result and the settings, if valid."""
    for name in [name for name in os.environ if name.startswith(VARIABLE_PREFIX)]:
        monkeypatch.delenv(name)

    def invoke_command(*arguments, **variables):
        received = []
        monkeypatch.setattr("avowal.api.server.run_service", received.append)
        result = CliRunner().invoke(commands, ["serve", *arguments], env=variables, catch_exceptions=False)
        return result, next(iter(received), None)

    return invoke_command


@pytest.mark.parametrize(
    ("arguments", "variables", "field", "expected"),
    [
        ([], {}, "port", 8000),
        ([], {"AVOWAL_PORT": "9000"}, "port", 9000),
        (["--port=9001"], {"AVOWAL_PORT": "9000"}, "port", 9001),
        (["--port=8000"], {"AVOWAL_PORT": "9000"}, "port", 8000),
        (["--port=0"], {"AVOWAL_PORT": "9000"}, "port", 0),
        (["--port=9001"], {"AVOWAL_PORT": "invalid"}, "port", 9001),
        ([], {"AVOWAL_PORT": ""}, "port", 8000),
        ([], {"AVOWAL_API_KEY": ""}, "api_key", None),
        ([], {"AVOWAL_API_KEY": "0123"}, "api_key", "0123"),
        ([], {"AVOWAL_BASE_MODELS": ""}, "base_models", None),
        ([], {"AVOWAL_TORCH_COMPILE": "1"}, "torch_compile", True),
        (["--no-torch-compile"], {"AVOWAL_TORCH_COMPILE": "1"}, "torch_compile", False),
        ([], {"AVOWAL_BELIEF_MODEL": ""}, "belief_model", ("default",)),
        ([], {"AVOWAL_BELIEF_MODEL": "./custom  default"}, "belief_model", ("./custom", "default")),
        (["--belief-model=a b", "--belief-model=c"], {"AVOWAL_BELIEF_MODEL": "d"}, "belief_model", ("a b", "c")),
    ],
)
def test_setting_precedence(invoke_serve, arguments, variables, field, expected):
    _, settings = invoke_serve(*arguments, **variables)
    assert settings == ServerSettings(**{field: expected})


@pytest.mark.parametrize(
    ("field", "value"), [("port", "abc"), ("port", "70000"), ("max_clip_seconds", "121"), ("device", "tpu")]
)
def test_invalid_value_names_its_option_or_variable(invoke_serve, field, value):
    option, variable = f"--{field.replace('_', '-')}", get_variable_name(field)
    for (result, settings), source, other_source in [
        (invoke_serve(f"{option}={value}"), option, variable),
        (invoke_serve(**{variable: value}), variable, option),
    ]:
        assert (result.exit_code, settings) == (2, None)
        assert source in result.output
        assert other_source not in result.output


def test_api_key_is_not_in_the_repr():
    assert "sesame" not in repr(ServerSettings(api_key="sesame"))


def test_deployment_page_has_the_settings_reference():
    reference = render_reference()
    assert [name for name in ServerSettings.model_fields if f"`{get_variable_name(name)}`" not in reference] == []
    assert reference in (ROOT / "docs/deployment.md").read_text()
