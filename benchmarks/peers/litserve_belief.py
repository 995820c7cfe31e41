"""Avowal's weights, unpadded and in float32, behind LitServe. It also uses Avowal's decoder and preprocessing."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Literal

import litserve
import typer
from fastapi import Request
from threadpoolctl import threadpool_limits

from avowal.audio.decode import decode
from avowal.bundles import hub
from avowal.bundles.bundle import Bundle
from avowal.runtime.onnx import OnnxRuntime
from avowal.settings import Device, RuntimeOptions
from avowal.tasks.belief.postprocess import BeliefOutput
from avowal.tasks.belief.predictor import build_belief_predictor
from avowal.tasks.belief.preprocess import BeliefInput, BeliefRequest
from avowal.tasks.voice.spec import VoiceSpec

Backend = Literal["torch", "onnx"]


class BeliefApi(litserve.LitAPI):  # type: ignore[misc]
    def __init__(self, backend: Backend, threads: int, batch_size: int) -> None:
        super().__init__(max_batch_size=batch_size, batch_timeout=0.005 * (batch_size > 1), api_path="/belief")
        self._backend, self._threads = backend, threads

    def setup(self, _: str) -> None:
        bundle = Bundle.open("belief")
        threadpool_limits(1, "blas")
        options = RuntimeOptions(device=Device.CPU, threads=self._threads)
        if self._backend == "onnx":
            self._predictor = build_belief_predictor(bundle, OnnxRuntime(options, allow_int8=False), options)
            return
        self._predictor = replace(
            build_belief_predictor(bundle, OnnxRuntime(options, allow_int8=True), options),
            model=_build_torch_model(bundle, self._threads),
        )

    def decode_request(self, request: Request) -> BeliefInput:
        # That annotation makes LitServe pass the parsed form.
        form: Any = request
        return self._predictor.processors.preprocess(BeliefRequest(decode(form["audio"].file, 120), form["transcript"]))

    def batch(self, inputs: Sequence[BeliefInput]) -> Sequence[BeliefInput]:
        return inputs

    def predict(self, inputs: BeliefInput | Sequence[BeliefInput]) -> Any:
        if isinstance(inputs, BeliefInput):
            return self.predict([inputs])[0]
        return [
            self._predictor.processors.postprocess(*pair).model_dump()
            for pair in zip(inputs, self._predictor.model(inputs), strict=True)
        ]


def _build_torch_model(bundle: Bundle, threads: int) -> Callable[[Sequence[BeliefInput]], list[BeliefOutput]]:
    """Both encoders alone: this peer is spared the voice's pooling and finding the claims."""
    import torch

    from avowal.runtime.encoders import WhisperEncoder
    from avowal.tasks.belief.network import load_trained_network

    torch.set_num_threads(threads)
    network = load_trained_network(bundle, None)
    whisper = WhisperEncoder(hub.fetch_models(bundle.manifest.base_models, None)["audio"], VoiceSpec().layers).eval()

    @torch.inference_mode()
    def run_encoders(inputs: Sequence[BeliefInput]) -> list[BeliefOutput]:
        for segment in (segment for item in inputs if isinstance(item.voice, list) for segment in item.voice):
            whisper(torch.from_numpy(segment)[None])
        return list(map(BeliefOutput, network([item.features for item in inputs]).numpy()))

    return run_encoders


def main(port: int = 8000, backend: Backend = "onnx", workers: int = 2, threads: int = 1, batch: int = 1) -> None:
    server = litserve.LitServer(BeliefApi(backend, threads, batch), "cpu", workers_per_device=workers)
    server.run("127.0.0.1", port, num_api_servers=1, log_level="warning", generate_client_file=False)


if __name__ == "__main__":
    typer.run(main)
