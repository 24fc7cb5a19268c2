"""What a server reports."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class Job:
    """A job, as the server last described it."""

    id: str
    key_id: str
    algorithm: str
    engine: Literal["gates", "batch"]
    state: Literal["queued", "running", "succeeded", "failed", "cancelled"]
    detail: str
    """Why it waits or why it failed, in words. Otherwise empty."""
    failure_reason: str
    """Why it failed, as a constant such as `SOURCE_UNAVAILABLE`. Otherwise empty."""
    progress: float
    """How much of its work is done, from 0 to 1. It can fall if a worker is lost."""
    rows: int
    """How many rows it has, or zero if it is one message."""
    result_rows: int
    """How many rows its result has, or zero if that is one value, as a Merkle root is."""
    log2_failure: float
    """The probability that noise makes the result wrong is at most two to this power."""
    jobs_ahead: int | None
    """How many of the caller's jobs go before it. Only `Client.job` gives this."""
    time_left: timedelta | None
    """About how long it will still take. Only `Client.job` gives this."""
    create_time: datetime | None
    end_time: datetime | None
    expire_time: datetime | None
    """When the server will delete it with its result, if it has ended."""


@dataclass(frozen=True, kw_only=True)
class UploadedKey:
    """An evaluation key that the server holds."""

    id: str
    parameters: str
    has_batch_key: bool
    stored_bytes: int
    create_time: datetime | None


@dataclass(frozen=True, kw_only=True)
class Worker:
    """A worker that is connected to the service."""

    name: str
    backend: str
    threads: int
    state: Literal["idle", "busy", "draining", "set_aside"]


@dataclass(frozen=True, kw_only=True)
class Status:
    """The service's workers, and the caller's share of its queue and storage."""

    version: str
    workers: list[Worker]
    queued_jobs: int
    running_jobs: int
    stored_bytes: int
