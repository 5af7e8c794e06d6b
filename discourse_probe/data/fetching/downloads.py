"""Downloading files in parallel, each checked against its hash."""

import hashlib
import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from urllib.parse import quote, urlsplit
from urllib.request import url2pathname

import httpx

from discourse_probe.data.fetching.corpora import RemoteFile
from discourse_probe.errors import DprobeError, first_line
from discourse_probe.notices import progress
from discourse_probe.storage import atomic

UPSTREAM = "https://raw.githubusercontent.com"
WORKERS = 8
TIMEOUT = 30.0
PAUSES = (1.0, 4.0)
"""Seconds before each further attempt."""

_LARGEST = 10**9
_PASSING = (408, 425, 429, 500, 502, 503, 504)


class _Failure(Exception):
    def __init__(self, cause: str, retry: bool = True, unreachable: bool = False) -> None:
        super().__init__(cause)
        self.retry, self.unreachable = retry, unreachable


def source() -> str:
    """The upstream, or the URL or folder in ``DPROBE_MIRROR``."""
    mirror = os.environ.get("DPROBE_MIRROR", "").strip()
    if mirror.lower().startswith(("http://", "https://")) or not mirror:
        return (mirror or UPSTREAM).rstrip("/")
    folder = url2pathname(urlsplit(mirror).path) if mirror.startswith("file:") else os.path.expanduser(mirror)
    if not os.path.isdir(folder):
        raise DprobeError(f"DPROBE_MIRROR is {mirror}, which is neither a folder nor an http(s) URL.")
    return os.path.abspath(folder)


def download(files: Sequence[RemoteFile], folder: Path, label: str) -> dict[RemoteFile, str]:
    """Get the files that ``folder`` lacks. Returns the cause for each that could not be had."""
    missing = [file for file in files if not _is_sound(folder / file.address, file)]
    failures: dict[RemoteFile, str] = {}
    if not missing:
        return failures
    base = source()
    with (
        httpx.Client(timeout=TIMEOUT, follow_redirects=True) as client,
        progress(label, len(missing), "files") as advance,
        ThreadPoolExecutor(WORKERS) as pool,
    ):
        downloader = _Downloader(client, base, folder)
        futures = {pool.submit(downloader.fetch, file): file for file in missing}
        try:
            for future in as_completed(futures):
                if cause := future.result():
                    failures[futures[future]] = cause
                advance(1)
        finally:
            downloader.stop("interrupted")
    return {file: failures[file] for file in missing if file in failures}


class _Downloader:
    def __init__(self, client: httpx.Client, base: str, folder: Path) -> None:
        self._client, self._base, self._folder = client, base, folder
        self._stopped = threading.Event()
        self._why = ""
        self._unanswered = 0

    def stop(self, why: str) -> None:
        self._why = self._why or why
        self._stopped.set()

    def fetch(self, file: RemoteFile) -> str | None:
        """None, or why the file could not be had."""
        for pause in (*PAUSES, None):
            if self._stopped.is_set():
                break
            try:
                with atomic(self._folder / file.address) as temporary:
                    self._save(self._chunks(file), temporary, file)
                self._unanswered = 0
                return None
            except _Failure as failure:
                if pause is None or not failure.retry:
                    # With the server gone, hundreds of files must not each wait out their own attempts.
                    self._unanswered += failure.unreachable
                    if self._unanswered >= WORKERS:
                        self.stop(str(failure))
                    return str(failure)
                self._stopped.wait(pause)
        return self._why

    def _save(self, chunks: Iterable[bytes], path: Path, file: RemoteFile) -> None:
        with path.open("wb") as out:
            for chunk in chunks:
                out.write(chunk)
                if out.tell() > (file.size or _LARGEST) or self._stopped.is_set():
                    break
        if not _is_sound(path, file):
            raise _Failure("its contents do not match the pinned hash", retry=not os.path.isabs(self._base))

    def _chunks(self, file: RemoteFile) -> Iterator[bytes]:
        if os.path.isabs(self._base):
            try:
                yield Path(self._base, file.address).read_bytes()
            except OSError as error:
                raise _Failure(f"{error.strerror} in the mirror", retry=False) from error
            return
        try:
            with self._client.stream("GET", f"{self._base}/{quote(file.address)}") as response:
                if response.status_code != httpx.codes.OK:
                    raise _Failure(f"HTTP {response.status_code}", retry=response.status_code in _PASSING)
                yield from response.iter_bytes()
        except httpx.TimeoutException as error:
            raise _Failure(f"no answer in {TIMEOUT:g} s", unreachable=True) from error
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise _Failure(first_line(error), unreachable=True) from error


def _is_sound(path: Path, file: RemoteFile) -> bool:
    if not path.is_file():
        return False
    blob = hashlib.sha1(f"blob {path.stat().st_size}\0".encode(), usedforsecurity=False)
    with path.open("rb") as contents:
        return hashlib.file_digest(contents, lambda: blob).hexdigest() == file.sha1
