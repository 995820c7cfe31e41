"""/sincerity as the paper's five members, through librosa, openSMILE's public interface and scikit-learn."""

import threading

import librosa
import numpy as np
import opensmile
import typer
import uvicorn
from fastapi import FastAPI, UploadFile
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

from avowal.audio.clip import SAMPLE_RATE, Floats
from avowal.bundles.bundle import Bundle
from avowal.settings import count_usable_cpus
from avowal.tasks.sincerity.aggregation import aggregate_frames
from avowal.tasks.sincerity.spec import Functionals, SincerityConfig

OPENSMILE_FEATURE_SETS = {"is10": "IS10", "compare": "ComParE_2016", "egemaps": "eGeMAPSv02"}


def main(port: int = 8000) -> None:
    bundle = Bundle.open("sincerity", "paper")
    members, weights = bundle.parse_config(SincerityConfig).members, bundle.load_arrays("weights")
    arrays = [
        {key.split(".")[1]: array for key, array in weights.items() if key.startswith(f"{member.name}.")}
        for member in members
    ]
    levels = [(member.descriptors, isinstance(member.aggregation, Functionals)) for member in members]
    extractors = {
        (name, is_functional): opensmile.Smile(
            opensmile.FeatureSet[OPENSMILE_FEATURE_SETS[name]], "func" if is_functional else "lld"
        )
        for name, is_functional in levels
    }

    def extract_vectors(samples: Floats) -> list[Floats]:
        descriptors = {
            level: smile.process_signal(samples, SAMPLE_RATE).to_numpy() for level, smile in extractors.items()
        }
        return [
            descriptors[level][0]
            if isinstance(member.aggregation, Functionals)
            else aggregate_frames(descriptors[level], member.aggregation, member_arrays)
            for member, level, member_arrays in zip(members, levels, arrays, strict=True)
        ]

    # Classifiers with the bundle's hyperparameters, fitted on noise: their inference cost is the same.
    rng, classifiers = np.random.default_rng(0), []
    for member, vector in zip(members, extract_vectors(bundle.load_reference_audio()), strict=True):
        forest_parameters = {name: int(value) for name, value in member.parameters.items()}
        linear = make_pipeline(StandardScaler(), LinearSVC())
        classifier = RandomForestClassifier(**forest_parameters) if member.classifier == "rf" else linear
        classifiers.append(classifier.fit(rng.normal(size=(200, len(vector))), np.arange(200) % 2))
    app, semaphore = FastAPI(), threading.Semaphore(count_usable_cpus())

    @app.post("/sincerity")
    def predict_sincerity(audio: UploadFile) -> float:
        with semaphore:
            samples = librosa.util.normalize(librosa.load(audio.file, sr=SAMPLE_RATE)[0])
            votes = [
                classifier.predict(vector[None])
                for classifier, vector in zip(classifiers, extract_vectors(samples), strict=True)
            ]
            return float(np.mean(votes))

    with threadpool_limits(1):
        uvicorn.run(app, port=port, access_log=False)


if __name__ == "__main__":
    typer.run(main)
