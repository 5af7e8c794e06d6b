"""Telling the controls, codes and random erasures that an earlier dprobe made in another way."""

from discourse_probe.results.folders import METHOD_VERSIONS, Kind, Reads, ResultFolder, StoredProbe


def penalties_of(stored: StoredProbe) -> list[float]:
    """The penalty that dev chose in each test fold, or else just one. Only an exact probe has any."""
    if "penalty" not in stored:
        return []
    return [fold["penalty"] for fold in stored["folds"]] if "folds" in stored else [stored["penalty"]]


def is_outdated(folder: ResultFolder, reads: Reads, seed: int, kind: Kind) -> bool:
    """Whether such a file is stored, and would come out differently today."""
    stored = folder.load(reads, seed, kind)
    if not stored:
        return False
    if kind != "control":
        return stored.get("method", 1) < METHOD_VERSIONS.get(kind, 1)
    real = folder.load(reads, seed)
    return bool(real and real["scores"] and stored["scores"] and penalties_of(stored) != penalties_of(real))
