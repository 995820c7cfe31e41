"""The `avowal` command's arguments. tests/bulk covers what `avowal score` reads and writes."""

import pytest
from typer.testing import CliRunner

from avowal.cli import commands
from support import SAMPLE


@pytest.mark.parametrize(
    "arguments",
    [[SAMPLE.parent, "--transcript", SAMPLE], [SAMPLE, "--scheduler", "tcp://127.0.0.1:0"]],
    ids=["transcript with a directory", "scheduler with a recording"],
)
def test_option_for_the_other_kind_of_input_is_a_usage_error(fake_models, tmp_path, arguments):
    result = CliRunner().invoke(commands, ["score", *map(str, arguments), "-o", str(tmp_path / "out.csv")])
    assert result.exit_code == 2
    assert "are for one recording" in result.output
    assert list(tmp_path.iterdir()) == []
