"""What happened to rows and files on the way in. It is counted, and said once at the end."""

from pathlib import Path

from discourse_probe.notices import counted, log


class Remarks:
    def __init__(self) -> None:
        self._counts: dict[tuple[str, str], int] = {}
        self._places: dict[tuple[str, str], dict[Path, None]] = {}

    def add(self, text: str, noun: str = "", place: Path | None = None, count: int = 1) -> None:
        """``{}`` in the text stands for the count with its noun, such as "3 rows"."""
        if count:
            self._counts[text, noun] = self._counts.get((text, noun), 0) + count
            self._places.setdefault((text, noun), {}).update({place: None} if place else {})

    def lines(self) -> list[str]:
        lines = []
        for (text, noun), count in self._counts.items():
            places = list(self._places[text, noun])
            where = f" ({places[0]}{' and others' if len(places) > 1 else ''})" if places else ""
            lines.append(f"{text.replace('{}', counted(count, noun), 1)}{where}.")
        return lines

    def report(self) -> None:
        for line in self.lines():
            log.info(line)
