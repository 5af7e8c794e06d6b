"""The studies that ship with dprobe. Each TOML file here runs by its name, as in ``dprobe run paper``."""

from os import PathLike
from pathlib import Path

from discourse_probe.errors import DprobeError

_FOLDER = Path(__file__).parent


def shipped_studies() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_FOLDER.glob("*.toml"))}


def study_path(study: str | PathLike[str]) -> Path:
    """The file of that name, or else the study that ships under it."""
    path, shipped = Path(study).expanduser(), shipped_studies()
    if path.is_file():
        return path
    if str(study) in shipped:
        return shipped[str(study)]
    if path.stem in shipped and not path.is_dir():
        advice = f"For the study that ships with dprobe, write only its name: dprobe run {path.stem}"
    else:
        advice = f"Give a study's TOML file, or one of {', '.join(shipped)}; or name models with --model."
    raise DprobeError(f"{path} is not a file. {advice}")
