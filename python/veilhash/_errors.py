"""The package's exceptions. A file that cannot be read or written raises `OSError`."""

from ._replies import Job


class Error(Exception):
    """The base of the package's exceptions."""

    reason: str | None
    """The API's constant for the cause, such as `KEY_NOT_FOUND`, if it has one."""

    def __init__(self, message: str, reason: str | None = None) -> None:
        super().__init__(message)
        self.reason = reason


class InputError(Error, ValueError):
    """A value, a type, an option, a key or a ciphertext is not valid. No job was queued."""


class UnreachableError(Error):
    """No Veilhash server answers, or an outage has outlasted the client's `retry_timeout`."""


class RefusedError(Error):
    """The server refused a call."""


class NoResultError(Error):
    """A job failed or was cancelled."""

    job: Job

    def __init__(self, message: str, reason: str | None, job: Job) -> None:
        super().__init__(message, reason)
        self.job = job

    def __reduce__(self) -> tuple[object, ...]:
        # A task queue pickles exceptions, and by default only the message would be passed back.
        return type(self), (str(self), self.reason, self.job)


class WrongResultError(Error):
    """The server's result or reply failed a check, and was discarded."""
