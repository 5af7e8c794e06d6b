"""What stands between two texts when they run on."""

import re
from collections.abc import Sequence

# Han, kana, Thai, Lao, Khmer and Myanmar.
_UNSPACED = re.compile(
    "[\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff\u3040-\u30ff\u0e00-\u0eff\u1780-\u17ff\u1000-\u109f]"
)


def separator(texts: Sequence[str]) -> str:
    """A space, or nothing for a language that is written without spaces.

    The texts decide as a whole. Deciding at each junction, or from a language code that may be wrong, could
    put spaces only at the boundaries that a probe is meant to find.
    """
    unspaced = sum(len(_UNSPACED.findall(text)) for text in texts)
    if not unspaced:
        return " "
    spaces = sum(text.strip().count(" ") for text in texts)
    return "" if unspaced > 3 * spaces else " "


def restore_spaces(units: Sequence[str]) -> list[str]:
    """Trimmed units as ones that concatenate to their text."""
    trimmed = [unit.strip() for unit in units if unit.strip()]
    between = separator(trimmed)
    return [between + unit if index else unit for index, unit in enumerate(trimmed)]


def look_trimmed(units: Sequence[str]) -> bool:
    """Whether units have lost the spaces between them, so that words would fuse if they were concatenated."""
    return (
        len(units) > 1
        and all(unit == unit.strip() for unit in units)
        and any(" " in unit for unit in units)
        and separator(units) == " "
    )
