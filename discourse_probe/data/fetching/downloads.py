"""Downloading files in parallel, each checked against its hash."""

import hashlib
import os
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from email.utils import mktime_tz, parsedate_tz
from pathlib import Path
from urllib.parse import quote, urlsplit
from urllib.request import url2pathname

import httpx

from discourse_probe.data.fetching.corpora import RemoteFile
from discourse_probe.errors import DprobeError, first_line
from discourse_probe.files.atomic import atomic
from discourse_probe.log import duration, log, progress

UPSTREAM = "https://raw.githubusercontent.com"
WORKERS = 8
TIMEOUT = 30.0
PAUSES = (1.0, 4.0)
"""Seconds before each further attempt."""

LONGEST_WAIT = 300.0
"""Where the server asks for a longer pause, the fetch ends and says when to try again."""
_MOST_RATE_LIMITS = 8
_LARGEST = 10**9
_TRANSIENT = (408, 425, 500, 502, 503, 504)
_NETWORK_SETTINGS = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR")


class _Failure(Exception):
    def __init__(self, cause: str, retry: bool = True, unreachable: bool = False) -> None:
        super().__init__(cause)
        self.retry, self.unreachable = retry, unreachable


class _TooManyRequests(_Failure):
    def __init__(self, status: int, seconds: float | None) -> None:
        super().__init__(f"HTTP {status}, too many requests")
        self.seconds = seconds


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
        _client(base) as client,
        progress(label, len(missing), "files") as advance,
        ThreadPoolExecutor(WORKERS) as pool,
    ):
        downloader = _Downloader(client, base, folder)
        futures = {pool.submit(downloader.fetch, file): file for file in missing}
        try:
            for future in as_completed(futures):
                cause = future.result()
                if cause:
                    failures[futures[future]] = cause
                advance(1)
        finally:
            downloader.stop("interrupted")
    return {file: failures[file] for file in missing if file in failures}


def _client(base: str) -> httpx.Client:
    try:
        return httpx.Client(timeout=TIMEOUT, follow_redirects=True, trust_env=not os.path.isabs(base))
    except (OSError, ValueError, ImportError, httpx.InvalidURL) as error:
        raise DprobeError(f"Cannot set up the downloads: {first_line(error)}.{_settings_hint()}") from error


def _settings_hint() -> str:
    """A hint that names the network's variables, but not their values, which may hold a password."""
    names = [name for name in sorted(os.environ) if name.upper() in _NETWORK_SETTINGS and os.environ[name]]
    return f" Check the proxy and certificate settings in {', '.join(names)}." if names else ""


def _retry_after(response: httpx.Response) -> float | None:
    """The seconds that the server asks to wait. Its header has a number of them, or a date."""
    value = response.headers.get("Retry-After", "").strip()
    if value.isdecimal():
        return float(value)
    date = parsedate_tz(value)
    return max(0.0, mktime_tz(date) - time.time()) if date else None


class _Downloader:
    def __init__(self, client: httpx.Client, base: str, folder: Path) -> None:
        self._client, self._base, self._folder = client, base, folder
        self._stopped = threading.Event()
        self._stop_cause = ""
        self._unanswered = 0
        self._quiet_until = 0.0
        """No thread asks for anything before this time."""

    def stop(self, cause: str) -> None:
        self._stop_cause = self._stop_cause or cause
        self._stopped.set()

    def fetch(self, file: RemoteFile) -> str | None:
        """Download one file, with retries. Returns None, or why it could not be had."""
        pauses, rate_limits = list(PAUSES), 0
        while self._may_ask():
            try:
                with atomic(self._folder / file.address) as temporary:
                    self._save(file, temporary)
                self._unanswered = 0
                return None
            except _TooManyRequests as rate_limit:
                rate_limits += 1
                self._keep_quiet(rate_limit, rate_limits)
            except _Failure as failure:
                if not pauses or not failure.retry:
                    # With the server gone, hundreds of files must not each wait out their own attempts.
                    if failure.unreachable:
                        self._unanswered += 1
                    if self._unanswered >= WORKERS:
                        self.stop(str(failure))
                    return str(failure)
                self._stopped.wait(pauses.pop(0))
        return self._stop_cause

    def _may_ask(self) -> bool:
        """Wait for as long as the server has asked. False once the fetch has been stopped."""
        while not self._stopped.is_set() and time.monotonic() < self._quiet_until:
            self._stopped.wait(self._quiet_until - time.monotonic())
        return not self._stopped.is_set()

    def _keep_quiet(self, rate_limit: _TooManyRequests, rate_limits: int) -> None:
        seconds = PAUSES[-1] * 2**rate_limits if rate_limit.seconds is None else rate_limit.seconds
        if seconds > LONGEST_WAIT or rate_limits >= _MOST_RATE_LIMITS:
            self.stop(f"{rate_limit}; try again in {duration(seconds)}")
            return
        if time.monotonic() >= self._quiet_until:
            log.info(f"The server has had too many requests. Waiting {duration(seconds)}.")
        self._quiet_until = max(self._quiet_until, time.monotonic() + seconds)

    def _save(self, file: RemoteFile, path: Path) -> None:
        with path.open("wb") as out:
            for chunk in self._chunks(file):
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
                    seconds = _retry_after(response)
                    asks_to_wait = seconds is not None and response.status_code in (403, 503)
                    if response.status_code == 429 or asks_to_wait:
                        raise _TooManyRequests(response.status_code, seconds)
                    raise _Failure(f"HTTP {response.status_code}", retry=response.status_code in _TRANSIENT)
                yield from response.iter_bytes()
        except httpx.TimeoutException as error:
            raise _Failure(f"no answer in {TIMEOUT:g} s", unreachable=True) from error
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise _Failure(f"{first_line(error)}.{_settings_hint()}"[:-1], unreachable=True) from error


def _is_sound(path: Path, file: RemoteFile) -> bool:
    if not path.is_file():
        return False
    blob = hashlib.sha1(f"blob {path.stat().st_size}\0".encode(), usedforsecurity=False)
    with path.open("rb") as contents:
        return hashlib.file_digest(contents, lambda: blob).hexdigest() == file.sha1
