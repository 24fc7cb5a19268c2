"""The service's calls."""

import weakref
from collections.abc import Callable, Sequence
from typing import BinaryIO, Literal, Self, Unpack

from . import _native
from ._keys import Format, Key, StrPath
from ._replies import Job, Status, UploadedKey
from ._work import DigestOptions, Work, as_work

Progress = Callable[[Job], object]


class JobOptions(DigestOptions, total=False):
    """The keyword arguments of `Client.submit` and `Client.hash`."""

    engine: Literal["auto", "gates", "batch"]
    request_id: str
    """Makes submitting safe to repeat: the same id and values give the same job."""
    checked: bool
    """Runs every task on two workers, and has a third decide if they differ."""
    arithmetic: str
    """Uses only workers of this arithmetic version, such as `kernel-1`."""
    format: Format
    """The result's form under a `tfhe-rs` key."""
    crs: bytes
    """The CRS against which proven lists are verified."""


class Client:
    """A connection to a Veilhash service, from `connect` or `embedded`. Threads may share it."""

    def __init__(self, native: _native.Client) -> None:
        self._native = native
        # This also runs at exit, so that an embedded service leaves no folder behind.
        self._close = weakref.finalize(self, native.close)

    @classmethod
    def connect(
        cls,
        url: str = "http://127.0.0.1:7810",
        *,
        token: str | None = None,
        ca: StrPath | None = None,
        retry_timeout: float = 300,
    ) -> Self:
        """Connects to a server, or to any of several coordinators separated by commas.

        `ca` is the path of the cluster's certificate; without it the system's roots are trusted.
        Later calls keep trying through an outage, for `retry_timeout` seconds.
        """
        return cls(_native.Client.connect(url, token, ca, retry_timeout))

    @classmethod
    def embedded(cls) -> Self:
        """Starts a server and a worker in this process, for native keys, until it is closed."""
        return cls(_native.Client.embedded())

    def close(self) -> None:
        """Ends the connection. A server's jobs go on, and an embedded service's are lost."""
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def status(self) -> Status:
        """Describes the workers, and the caller's share of the queue."""
        return self._native.status()

    def upload_key(self, key: Key) -> str:
        """Sends what the server lacks of a key's evaluation key and batch key. Gives its id."""
        if not isinstance(key, Key):
            raise TypeError(f"key is a Key, not {type(key).__name__}; upload_key_file takes a path")
        return self._native.upload_home_key(key._home)

    def upload_key_file(
        self,
        path: StrPath,
        *,
        public_key: bytes | None = None,
        batch_key: StrPath | None = None,
        accept_tags: Sequence[bytes] = (),
    ) -> str:
        """Uploads someone else's evaluation key or `tfhe-rs` server key. Gives its id.

        `public_key` is the contents of a `tfhe-rs` key's `public.key`, and the pair has an id of
        its own. `accept_tags` are the tags that values may carry besides the key's.
        """
        key_id = self._native.upload_key(path, public_key)
        if accept_tags:
            self._native.accept_tags(key_id, accept_tags)
        if batch_key is not None:
            self._native.upload_batch_key(key_id, batch_key)
        return key_id

    def list_keys(self) -> list[UploadedKey]:
        """Lists the caller's keys."""
        return self._native.keys()

    def delete_key(self, key: Key | str) -> None:
        """Deletes the server's copy of a key that no unfinished job uses."""
        self._native.delete_key(_id(key))

    def hash(
        self,
        key: Key | str,
        work: Work,
        *,
        progress: Progress | None = None,
        **options: Unpack[JobOptions],
    ) -> bytes:
        """Does `submit`, `wait` and `result`.

        If it is interrupted it cancels the job, unless a `request_id` lets a later call find that.
        """
        job = self.submit(key, work, **options)
        try:
            self.wait(job, progress=progress)
        except BaseException:
            if not options.get("request_id"):
                self._native.abandon(job.id)
            raise
        return self.result(job)

    def submit(self, key: Key | str, work: Work, **options: Unpack[JobOptions]) -> Job:
        """Queues a job under an uploaded key, or its id. A native `Key` encrypts secret values."""
        secret = key._secret if isinstance(key, Key) else None
        return self._native.submit(_id(key), secret, as_work(work), options)

    def wait(
        self, job: Job | str, *, progress: Progress | None = None, timeout: float | None = None
    ) -> Job:
        """Waits until a job has succeeded, failed or been cancelled.

        `progress` sees the job as it stands, and again at each change. After `timeout` seconds
        this raises `TimeoutError`, and the job goes on.
        """
        return self._native.wait(_id(job), progress, timeout)

    def result(self, job: Job | str) -> bytes:
        """Waits for a job, and gives its checked result, which is still encrypted."""
        return self._native.result(_id(job))

    def write_result(self, job: Job | str, file: BinaryIO) -> None:
        """Like `result`, without holding the result of many rows in memory."""
        if self.job(job).result_rows:
            rows = self._native.result_rows(_id(job))
            file.writelines(iter(rows.next_chunk, b""))
        else:
            file.write(self.result(job))

    def job(self, job: Job | str) -> Job:
        """Describes a job as it now stands."""
        return self._native.job(_id(job))

    def list_jobs(self) -> list[Job]:
        """Lists the caller's jobs, newest first."""
        return self._native.jobs()

    def cancel(self, job: Job | str) -> Job:
        """Stops a job, unless it has ended, and describes it as it then stands."""
        return self._native.cancel(_id(job))

    def delete_job(self, job: Job | str) -> None:
        """Stops a job if need be, and deletes it with its result."""
        self._native.delete_job(_id(job))


def _id(named: Job | Key | str) -> str:
    return named.id if isinstance(named, Job | Key) else named
