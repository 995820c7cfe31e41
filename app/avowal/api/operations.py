"""The endpoints that describe the service: models, probes and metrics."""

from typing import get_args

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST

from avowal.api.coordinator import Coordinator
from avowal.api.problems import build_error_responses
from avowal.api.schemas import LoadedModel, ScoringTask, Status
from avowal.pipeline.engine import Engine


def create_operations_router(engine: Engine, coordinator: Coordinator) -> APIRouter:
    router = APIRouter()

    @router.get("/models", responses=build_error_responses(401))
    async def models() -> list[LoadedModel]:
        """The loaded models, with their training data and measured accuracy."""
        return [
            LoadedModel(
                **processors.bundle.info.model_dump(),
                task=task,
                default=index == 0,
                runtime=processors.runtime_description,
                max_seconds=min(processors.max_seconds, engine.settings.max_clip_seconds),
                data=processors.bundle.manifest.data,
                scores=processors.bundle.manifest.scores,
            )
            for task in get_args(ScoringTask)
            for index, processors in enumerate(await engine.stages.backend.list_processors(task))
            if processors.bundle
        ]

    @router.get("/healthz", responses=build_error_responses(503))
    async def healthz() -> Status:
        """No model has failed its self-test, and no worker is stalled."""
        await coordinator.check_health()
        return Status(status="ok")

    @router.get("/readyz", responses=build_error_responses(503))
    async def readyz() -> Status:
        """The models are loaded, checked and healthy. The port opens only once they are."""
        await coordinator.check_health()
        return Status(status="ready")

    @router.get("/metrics", response_class=PlainTextResponse, responses=build_error_responses(401))
    async def metrics() -> Response:
        """In Prometheus's text format."""
        return Response(await coordinator.render_metrics(), media_type=CONTENT_TYPE_LATEST)

    return router
