"""A client that openapi-python-client generates, against a running service."""

import subprocess

import pytest

from support import ROOT, SAMPLE

GENERATOR_DIRECTORY = ROOT / ".venv/generator/bin"
SCRIPT = """
import base64, io, sys
from generated import Client, models
from generated.api.default import analyze, analyze_json, belief, belief_batch, models as list_models, sincerity
from generated.types import File

client, audio = Client(sys.argv[1]), open(sys.argv[2], "rb").read()
upload, encoded = lambda content=audio: File(io.BytesIO(content), "a.wav"), base64.b64encode(audio).decode()
form = belief.sync(client=client, body=models.BeliefForm(audio=upload(), transcript="I doubt it rains."))
assert (form.statement, form.claims[0].marker) == ("it rains", "I doubt"), form
item = models.BeliefRequest(audio=encoded, transcript="I doubt it rains.")
assert belief.sync(client=client, body=item) == form
good, bad = belief_batch.sync(client=client, body=models.BeliefBatchRequest([item, models.BeliefRequest()])).results
assert (good, bad.error.code) == (form, "audio_missing")
raw = sincerity.sync(client=client, body=upload())
assert raw.label and raw == sincerity.sync(client=client, body=models.SincerityForm(audio=upload()))
problem = sincerity.sync(client=client, body=upload(b"junk"))
assert (type(problem), problem.code) == (models.Problem, "audio_undecodable")
analysis = analyze_json.sync(client=client, body=models.AnalyzeForm(audio=upload()))
assert (analysis.utterances[0].belief.claims[0].marker, analysis.summary.speakers[0].doubts) == ("I doubt", [0])
assert '"done"' in analyze.sync(client=client, body=models.AnalyzeForm(audio=upload()))
assert list_models.sync(client=client)[0].name == "default"
"""


@pytest.mark.slow
@pytest.mark.skipif(not GENERATOR_DIRECTORY.exists(), reason="needs the generator: make .venv/generator")
def test_generated_client_has_no_warnings_and_typed_results(claims_client, tmp_path):
    url = str(claims_client.base_url)
    (tmp_path / "config.json").write_text('{"post_hooks": []}')
    options = ["--meta=none", "--output-path=generated", "--config=config.json", "--fail-on-warning"]
    commands = [
        [GENERATOR_DIRECTORY / "openapi-python-client", "generate", f"--url={url}/openapi.json", *options],
        [GENERATOR_DIRECTORY / "python", "-c", SCRIPT, url, SAMPLE],
    ]
    for command in commands:
        process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert process.returncode == 0, process.stdout + process.stderr
