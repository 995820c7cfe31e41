"""With a warm cache, nothing opens an outbound connection or stores a device identifier."""

import os
import shutil
import subprocess
import sys

import pytest

from avowal.bundles import hub
from avowal.settings import RuntimeOptions
from avowal_training.sincerity.feature_cache import WHISPER
from support import SAMPLE

pytestmark = pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")

PROGRAMS = {
    "command": f"""
from avowal.cli import commands
commands(["score", {str(SAMPLE)!r}, "-o", "out.csv"], standalone_mode=False)
""",
    "python": f"""
from avowal import Avowal
with Avowal() as avowal:
    assert avowal.belief({str(SAMPLE)!r}).transcript
""",
    "training": """
import avowal_training.sincerity.feature_cache as feature_cache
assert feature_cache.hub.pin_model(feature_cache.WHISPER, feature_cache.hub.WEIGHT_FILES, None).checksums
""",
}
# Proves that the trace works. A connection to a Unix socket cannot leave the machine.
CONTROL = """
import socket
socket.socket(socket.AF_UNIX).connect_ex("control.sock")
"""


@pytest.mark.parametrize("name", PROGRAMS)
def test_no_outbound_connection(registry, tmp_path, name):
    from huggingface_hub.constants import HF_HUB_CACHE

    # Serving fetches base models by commit, which leaves the branch that training resolves out of the cache.
    hub.pin_model(WHISPER, hub.WEIGHT_FILES, None)
    # ONNX Runtime disables telemetry if a CI variable is set, so the environment is minimal.
    environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path / "home"), "HF_HUB_CACHE": HF_HUB_CACHE}
    cache = tmp_path / "home/.cache"
    cache.mkdir(parents=True)
    (cache / "avowal").symlink_to(RuntimeOptions().cache_dir)
    # Each connect() fails without reaching the network, so a regression sends nothing either.
    tracer = ["strace", "-f", "-qq", "--seccomp-bpf", "-o", "trace", "-e", "trace=connect,sendto,sendmsg,sendmmsg"]
    tracer += ["-e", "inject=connect:error=ENETUNREACH"]
    command = [*tracer, sys.executable, "-c", PROGRAMS[name] + CONTROL]
    subprocess.run(command, cwd=tmp_path, env=environment, check=True)
    trace = (tmp_path / "trace").read_text()
    assert "control.sock" in trace
    assert "AF_INET" not in trace
    assert [path.name for path in cache.iterdir()] == ["avowal"]
