"""Every error that Lookalike raises on purpose. Each message names the cause and the remedy."""


class LookalikeError(Exception):
    """The base of all errors. `code` is stable for programs, and `status` is its HTTP status."""

    code = "error"
    status = 400


class InvalidRequest(LookalikeError):
    code = "invalid_request"
    status = 422


class UnreadableImage(LookalikeError):
    code = "unreadable_image"
    status = 422


class LimitExceeded(LookalikeError):
    code = "limit_exceeded"
    status = 413


class RequestTimeout(LookalikeError):
    code = "request_timeout"
    status = 408


class NotFound(LookalikeError):
    code = "not_found"
    status = 404


class Conflict(LookalikeError):
    code = "conflict"
    status = 409


class MethodUnavailable(LookalikeError):
    """The method is not switched on, or its extra or its model is not installed."""

    code = "method_unavailable"
    status = 409


class NoLabels(LookalikeError):
    code = "no_labels"
    status = 409


class FolderUnavailable(LookalikeError):
    code = "folder_unavailable"
    status = 409


class FileUnavailable(LookalikeError):
    """An indexed image's file has gone or changed since it was indexed."""

    code = "file_unavailable"
    status = 404


class Unauthorized(LookalikeError):
    code = "unauthorized"
    status = 401


class Forbidden(LookalikeError):
    code = "forbidden"
    status = 403


class FetchFailed(LookalikeError):
    """A picture's address did not give a file, or not within the limits."""

    code = "fetch_failed"
    status = 422


class Busy(LookalikeError):
    code = "busy"
    status = 503


class StorageUnavailable(LookalikeError):
    code = "storage_unavailable"
    status = 503


class StorageFull(LookalikeError):
    code = "storage_full"
    status = 507


class ServerUnreachable(LookalikeError):
    """No reply came from the server. Only the client raises it."""

    code = "unreachable"
    status = 503


def error_of(code: str, detail: str) -> LookalikeError:
    """Rebuild an error from its code, as a problem document or a failed job gives it."""
    kinds = {kind.code: kind for kind in LookalikeError.__subclasses__()}
    error = kinds.get(code, LookalikeError)(detail)
    error.code = code
    return error
