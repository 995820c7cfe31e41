"""How a deployment runs. What a model computes is in its bundle, never here.

Each field defines a command option, an `AVOWAL_*` variable and a row of the settings reference.
"""

from collections.abc import Collection, Mapping
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field, create_model

SHIPPED_NAMES = ("default", "large", "paper")
DEFAULT_SPEECH_MODEL = "openai/whisper-base"
VARIABLE_PREFIX = "AVOWAL_"

Names = Annotated[tuple[str, ...], BeforeValidator(lambda value: value.split() if isinstance(value, str) else value)]


class Device(StrEnum):
    AUTO = "auto"
    CPU = "cpu"
    CUDA = "cuda"


def count_usable_cpus() -> int:
    """Unlike the operating system's count, this respects a container's quota."""
    from joblib import cpu_count

    return int(cpu_count())


def _get_user_cache() -> Path:
    from platformdirs import user_cache_path

    return user_cache_path("avowal")


def _define_setting(default: Any, description: str, **constraints: Any) -> Any:
    return Field(default, description=description, **constraints)


class RuntimeOptions(BaseModel, frozen=True, extra="forbid"):
    device: Device = _define_setting(Device.AUTO, "`auto` takes a GPU if there is one. `cuda` without one is an error.")
    threads: int = Field(
        default_factory=count_usable_cpus, ge=1, description="Cores to use.", title="the container's quota"
    )
    cache_dir: Path = Field(
        default_factory=_get_user_cache,
        description="Compiled models. It is safe to delete, and to share between processes.",
        title="the user's cache",
    )
    base_models: Path | None = _define_setting(None, "A directory of base models, in place of the Hugging Face hub.")
    torch_compile: bool = _define_setting(
        False, "On a GPU, compile the encoders. It needs a C compiler, which the GPU image lacks."
    )


class Limits(BaseModel, frozen=True, extra="forbid"):
    """What one input may be, through any interface."""

    max_clip_seconds: float = _define_setting(120, "One clip's length. It can only be lowered.", gt=0, le=120)
    max_recording_hours: float = _define_setting(4, "One recording's length.", gt=0)
    max_text_characters: int = _define_setting(
        10_000, "A transcript and proposition together. The model's own limit holds too.", ge=1
    )


class Settings(Limits, RuntimeOptions, frozen=True):
    belief_model: Names = _define_setting(
        ("default",), "Shipped names or bundle directories. The first is the default."
    )
    sincerity_model: Names = _define_setting(("default",), "The same for sincerity.")
    speech_model: str = _define_setting(
        DEFAULT_SPEECH_MODEL, "The hub name of the Whisper model that recognizes speech."
    )
    stall_seconds: float = _define_setting(120, "A worker that spends this long on one step is unhealthy.", gt=0)


class ServerSettings(Settings, frozen=True):
    host: str = _define_setting("127.0.0.1", "The address to listen on. It speaks plain HTTP: put TLS in front.")
    port: int = _define_setting(8000, "The port to listen on.", ge=0, le=65_535)
    api_key: str | None = _define_setting(
        None,
        "Callers send `Authorization: Bearer KEY` or `X-API-Key: KEY`. The probes, the page and `/docs` stay open.",
        repr=False,
    )
    cors_origins: Names = _define_setting(
        (), "Origins whose pages may call the service, such as `https://example.org`, or `*` for all.", title="none"
    )
    workers: int | None = _define_setting(
        None, "Processes for HTTP and preprocessing.", ge=1, title="1; on a GPU, the cores less 2, up to 12"
    )
    max_requests: int = _define_setting(128, "Clips in flight, and so the items of one batch.", ge=1)
    max_upload_mb: int = _define_setting(100, "One clip's request.", ge=1)
    max_inflight_mb: int = _define_setting(400, "All clips' requests together.", ge=1)
    max_recordings: int = _define_setting(4, "`/analyze` requests in flight, counted apart from clips.", ge=1)
    max_recording_mb: int = _define_setting(
        4000, "One recording's request. Twice that may be in flight, in the temporary directory.", ge=1
    )
    max_fields: int = _define_setting(16, "Fields in a form, and files.", ge=1)
    upload_timeout: float = _define_setting(
        30, "Seconds that an upload may stall. After as long, it must also average 8 kB/s.", gt=0
    )
    request_timeout: float = _define_setting(
        120, "Seconds to score an uploaded clip, and for a caller to read what is sent.", gt=0
    )
    unhealthy_timeout: float = _define_setting(
        30, "After being unhealthy for this many seconds, the service exits so that it is restarted.", gt=0
    )


def load_settings[Schema: BaseModel](
    schema: type[Schema], names: Collection[str], overrides: Mapping[str, Any]
) -> Schema:
    """The fields in `names` come from `overrides` or else from their variables. The rest have their defaults."""
    from pydantic_settings import BaseSettings

    class Environment(BaseSettings, env_prefix=VARIABLE_PREFIX, env_ignore_empty=True):
        pass

    fields: dict[str, Any] = dict.fromkeys(names, (str | None, None))
    variables = create_model("Variables", __base__=Environment, **fields)().model_dump(exclude_none=True)
    return schema.model_validate(variables | dict(overrides))


def get_variable_name(field_name: str) -> str:
    return VARIABLE_PREFIX + field_name.upper()


def describe_default(field_name: str) -> str:
    """A field's title describes a default that is computed."""
    field = ServerSettings.model_fields[field_name]
    default = " ".join(field.default) if isinstance(field.default, tuple) else field.default
    return field.title or ("none" if default is None else "off" if default is False else str(default))


def render_reference() -> str:
    """The table in docs/deployment.md."""
    rows = (
        f"| `{get_variable_name(name)}` | {describe_default(name)} | {field.description} |"
        for name, field in ServerSettings.model_fields.items()
    )
    return "\n".join(["| Variable | Default | Meaning |", "|---|---|---|", *rows])


if __name__ == "__main__":
    print(render_reference())
