ARG BASE_IMAGE=python:3.14-slim-trixie

FROM ${BASE_IMAGE} AS base
ENV PATH=/opt/venv/bin:$PATH PIP_NO_CACHE_DIR=1 \
    AVOWAL_CACHE_DIR=/var/cache/avowal AVOWAL_HOST=0.0.0.0 AVOWAL_PORT=8000 \
    ORT_DISABLE_TELEMETRY=1 HF_HUB_DISABLE_TELEMETRY=1
RUN useradd --create-home --uid 10001 avowal
EXPOSE 8000
HEALTHCHECK --start-period=60s --interval=10s --timeout=5s \
    CMD python -c "import os, http.client as h; c = h.HTTPConnection('127.0.0.1', int(os.environ['AVOWAL_PORT'])); c.request('GET', '/healthz'); exit(c.getresponse().status != 200)"
CMD ["avowal", "serve"]

FROM base AS gpu
WORKDIR /src
COPY . .
# PyPI's torch brings its own CUDA libraries. The GPU runs the base models, so they are kept too.
ENV HF_HOME=/var/cache/avowal/hub
RUN python3 -m venv /opt/venv && pip install --constraint requirements.lock . \
    && avowal compile && chown -R avowal /var/cache/avowal
ENV AVOWAL_DEVICE=cuda HF_HUB_OFFLINE=1
USER avowal

FROM base AS build
# A build of torch without gigabytes of CUDA libraries.
ARG TORCH_SOURCE="--index-url https://download.pytorch.org/whl/cpu"
# More options for `avowal compile`, to build in other bundles from models/.
ARG MODELS="--sincerity-model default --sincerity-model paper"
WORKDIR /src
COPY requirements.lock ./
RUN python3 -m venv /opt/venv && pip install --no-deps --constraint requirements.lock ${TORCH_SOURCE} torch
COPY . .
# All that is removed serves only to compile, or belongs to the part of openSMILE that is never loaded.
RUN pip install --constraint requirements.lock . && avowal compile ${MODELS} \
    && pip uninstall --yes torch transformers onnx onnxscript onnx-ir ml-dtypes sympy mpmath networkx hf-xet pandas pyarrow

FROM base AS cpu
COPY --from=build /opt/venv /opt/venv
COPY --from=build --chown=avowal /var/cache/avowal /var/cache/avowal
USER avowal
