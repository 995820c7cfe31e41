"""Every failure that a user can act on: a stable code, and a detail naming the cause and the remedy."""


def escape_surrogates(text: str) -> str:
    """A file name that is not UTF-8 decodes to surrogates, which no output format accepts."""
    return text.encode(errors="backslashreplace").decode()


class AvowalError(Exception):
    def __init__(self, code: str, detail: str) -> None:
        detail = escape_surrogates(detail)
        super().__init__(code, detail)
        self.code = code
        self.detail = detail

    def __str__(self) -> str:
        return self.detail


class InputError(AvowalError):
    """The input cannot be scored."""


class TooLargeError(InputError):
    """The input is past a stated limit."""


class NotAudioError(InputError):
    """The file is not audio that we can read."""


class SetupError(AvowalError):
    """A bundle, a base model, a corpus or a device is missing or invalid."""


class OverloadedError(AvowalError):
    """Too many requests are in flight."""


class NotReadyError(AvowalError):
    """The service cannot score now."""


class UnauthorizedError(AvowalError):
    """The API key is missing or wrong."""


class MalformedError(AvowalError):
    """The request's body is not a whole form."""


class SlowUploadError(AvowalError):
    """The upload stalled or was too slow."""


class DeadlineError(AvowalError):
    """The request was not answered in its time."""


def make_closed_error() -> AvowalError:
    return AvowalError("closed", "The models were closed before this call finished.")


# Over HTTP. The first class that matches decides; anything else is a 500.
HTTP_STATUS_BY_ERROR: dict[type[AvowalError], int] = {
    MalformedError: 400,
    UnauthorizedError: 401,
    SlowUploadError: 408,
    TooLargeError: 413,
    NotAudioError: 415,
    InputError: 422,
    OverloadedError: 429,
    NotReadyError: 503,
    DeadlineError: 504,
}
