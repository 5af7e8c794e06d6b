"""Files of two lines of JSON: a small header, and a large body that the header holds a digest of."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from discourse_probe.errors import DprobeError
from discourse_probe.files.atomic import atomic
from discourse_probe.files.digests import digest
from discourse_probe.files.versions import FORMAT, check_format


class DamagedFile(DprobeError):
    """A stored file that cannot be read, or is not as it was written."""


def write_checksummed(path: Path, header: Mapping[str, Any], body: Any) -> None:
    """Write the file, unless it is already just so. A cache hit then needs no write access."""
    text = json.dumps(body, separators=(",", ":")).encode() + b"\n"
    fields = {"format": FORMAT, **header, "body": hashlib.sha256(text).hexdigest()}
    whole = json.dumps({**fields, "digest": digest(fields)}).encode() + b"\n" + text
    if not path.is_file() or path.read_bytes() != whole:
        with suppress(DamagedFile):
            read_header(path)  # one of a newer version is refused
        with atomic(path) as temporary:
            temporary.write_bytes(whole)


def read_header(path: Path) -> dict[str, Any]:
    return read_checksummed(path, with_body=False)[0]


def read_checksummed(path: Path, with_body: bool = True) -> tuple[dict[str, Any], Any]:
    try:
        with path.open("rb") as file:
            header = dict(json.loads(file.readline()))
            text = file.read() if with_body else b"null"
        check_format(header["format"], path)
        expected = header.pop("digest")
        if digest(header) != expected or (with_body and hashlib.sha256(text).hexdigest() != header["body"]):
            raise ValueError("wrong digest")
        del header["format"]
        header.pop("body", None)
        return header, json.loads(text)
    except OSError as error:
        raise DamagedFile(f"Cannot read {path}: {error.strerror}. Run dprobe extract again.") from error
    except (ValueError, KeyError, TypeError) as error:
        raise DamagedFile(f"{path} is damaged. Run dprobe extract again; it keeps the features.") from error
