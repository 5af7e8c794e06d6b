"""A cache as an earlier release left it."""

from pathlib import Path

from discourse_probe.files.checksummed import read_checksummed, write_checksummed


def forget_in_catalog(*fields):
    """Take fields that the release did not know out of every entry of the default cache."""
    for path in Path("cache/catalog").glob("*.jsonl"):
        header, body = read_checksummed(path)
        write_checksummed(path, {key: header[key] for key in header if key not in fields}, body)
