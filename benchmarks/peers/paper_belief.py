"""/belief as implemented in the paper: torch in float32, padded to 30 s and 256 tokens."""

import threading
from typing import Annotated

import librosa
import torch
import typer
import uvicorn
from fastapi import FastAPI, Form, UploadFile
from transformers import AutoTokenizer, WhisperFeatureExtractor

from benchmarks.peers.paper_network import MAX_TOKENS, PaperNetwork

BERT, WHISPER = "google-bert/bert-base-uncased", "openai/whisper-base"


def main(port: int = 8000, workers: int = 1, threads: int = 2) -> None:
    torch.set_num_threads(threads)
    network, semaphore = PaperNetwork(BERT, WHISPER), threading.Semaphore(workers)
    tokenizer, extractor = AutoTokenizer.from_pretrained(BERT), WhisperFeatureExtractor()
    app = FastAPI()

    @app.post("/belief")
    def predict_belief(audio: UploadFile, transcript: Annotated[str, Form()]) -> float:
        with semaphore:
            samples, sample_rate = librosa.load(audio.file, sr=16_000)
            mel = extractor(samples, sampling_rate=int(sample_rate), return_tensors="pt").input_features
            encoding = tokenizer(transcript, padding="max_length", max_length=MAX_TOKENS, return_tensors="pt")
            return float(network(encoding.input_ids, encoding.attention_mask, mel))

    uvicorn.run(app, port=port, access_log=False)


if __name__ == "__main__":
    typer.run(main)
