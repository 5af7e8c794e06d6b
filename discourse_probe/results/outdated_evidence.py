"""Telling the controls, codes and random erasures that an earlier dprobe made in another way."""

from discourse_probe.config.training import Choice
from discourse_probe.results.folders import METHOD_VERSIONS, Kind, Reads, ResultFolder, StoredProbe


def choices_of(stored: StoredProbe) -> list[Choice]:
    """What dev chose for a probe: in each test fold, or else just once."""
    if "folds" in stored:
        return [Choice(fold["epoch"], fold["penalty"]) for fold in stored["folds"]]
    return [Choice(stored["epoch"], stored.get("penalty"))]


def is_outdated(folder: ResultFolder, reads: Reads, seed: int, kind: Kind) -> bool:
    """Whether such a file is stored, and would come out differently today."""
    stored = folder.load(reads, seed, kind)
    if not stored:
        return False
    if kind != "control":
        return stored.get("method", 1) < METHOD_VERSIONS.get(kind, 1)
    real = folder.load(reads, seed)
    return bool(real and real["scores"] and stored["scores"] and choices_of(stored) != choices_of(real))
