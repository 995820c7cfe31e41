"""Builds the web application around an engine."""

import json
from importlib.metadata import version

from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import FileResponse, Response
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from avowal.api.access import ApiKeyMiddleware
from avowal.api.admission import AdmissionMiddleware
from avowal.api.coordinator import Coordinator
from avowal.api.observability import ObservabilityMiddleware
from avowal.api.openapi import complete_document, mount_swagger_assets
from avowal.api.operations import create_operations_router
from avowal.api.problems import handle_error
from avowal.api.routes import create_clip_router, create_recording_router
from avowal.files import get_resource_directory
from avowal.formats.writers.columns import SCORE_COLUMNS, UTTERANCE_COLUMNS
from avowal.pipeline.engine import Engine
from avowal.settings import ServerSettings

# The page can load nothing from another host, and run no script but its own.
PAGE_POLICY = "default-src 'self'; media-src 'self' blob:; img-src 'self' data:; frame-ancestors 'none'"
REFERENCE_POLICY = f"{PAGE_POLICY}; style-src 'self' 'unsafe-inline'"


def create_app(engine: Engine, coordinator: Coordinator, settings: ServerSettings) -> FastAPI:
    app = FastAPI(
        title="Avowal",
        summary="Scores how committed and how sincere a speaker sounds to listeners. It does not detect lies.",
        version=version("avowal"),
        docs_url=None,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
        # FastAPI would give query strings and exception messages to any OpenTelemetry provider.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.include_router(create_clip_router(engine, settings))
    app.include_router(create_recording_router(engine, settings))
    app.include_router(create_operations_router(engine, coordinator))
    web = get_resource_directory("web")

    @app.get("/web/columns.js", include_in_schema=False)
    async def get_columns() -> Response:
        columns = [
            {name: getattr(column, name) for name in ("name", "paths", "template", "needs_statement")}
            for column in UTTERANCE_COLUMNS + SCORE_COLUMNS
        ]
        return Response(f"export default {json.dumps(columns)};", media_type="text/javascript")

    app.mount("/web", StaticFiles(directory=web))
    app.mount("/samples", StaticFiles(directory=get_resource_directory("samples")))

    @app.get("/", include_in_schema=False)
    async def get_page() -> FileResponse:
        return FileResponse(web / "index.html", headers={"Content-Security-Policy": PAGE_POLICY})

    @app.get("/docs", include_in_schema=False)
    async def get_reference() -> FileResponse:
        return FileResponse(web / "docs.html", headers={"Content-Security-Policy": REFERENCE_POLICY})

    mount_swagger_assets(app)
    complete_document(app, bool(settings.api_key))
    app.add_exception_handler(HTTPException, handle_error)
    # Innermost first.
    app.add_middleware(AdmissionMiddleware, settings=settings, coordinator=coordinator)
    if settings.api_key:
        app.add_middleware(ApiKeyMiddleware, key=settings.api_key)
    app.add_middleware(ObservabilityMiddleware, metrics=engine.stages.metrics)
    if settings.cors_origins:
        # Outermost, so that a page can read errors too.
        app.add_middleware(
            CORSMiddleware,
            allow_origins=[origin.rstrip("/") for text in settings.cors_origins for origin in text.split(",")],
            allow_methods=["GET", "POST"],
            allow_headers=["Authorization", "X-API-Key", "X-Request-ID", "X-Request-Timeout"],
            expose_headers=["Retry-After", "X-Audio-Duration", "X-Request-ID"],
        )
    return app
