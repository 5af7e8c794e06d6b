"""The options that say how a running model is edited."""

from dataclasses import dataclass

from discourse_probe.config.declaring import Group, flag, option
from discourse_probe.config.values import NAMES, TEXT, numbers, whole
from discourse_probe.errors import DprobeError

ERASE, SWAP, STEER = EDITS = ("erase", "swap", "steer")
USUAL_STRENGTHS = (0.5, 1.0, 2.0, 4.0)
USUAL_RANDOM_EDITS = 3
_ONLY_FOR = {"along": (SWAP, STEER), "source": (SWAP,), "base": (SWAP,), "strength": (STEER,)}


@dataclass(frozen=True)
class EditOptions(Group):
    """What an intervention does, and where. An erasure takes its key from the option ``erase``."""

    edit: str = option(
        TEXT,
        "Erase a key from the states, swap in those of another condition, or add a class's direction. [erase]",
        ERASE,
        choices=EDITS,
    )
    along: str | None = option(
        TEXT,
        "Swap only in the direction in which a probe reads KEY; or steer toward KEY=VALUE.",
        metavar="KEY",
    )
    source: str | None = option(
        TEXT,
        "The condition whose states a swap takes. [the base's counterpart, if it has just one]",
        metavar="CONDITION",
        alias="from",
    )
    base: str | None = option(
        TEXT,
        "The condition that is run with them. [the one that the expectation favours]",
        metavar="CONDITION",
        alias="into",
    )
    component: str = option(
        TEXT,
        "Edit a block's output, that of its attention or its MLP, or each head's. [residual]",
        "residual",
        choices=("residual", "attention", "mlp", "heads"),
    )
    at: tuple[str, ...] = option(
        NAMES,
        "Edit this region's last token; or with answer, where the answer is read. [answer; for a swap, each region]",
        (),
        metavar="REGION",
    )
    strength: tuple[float, ...] | None = option(
        numbers(float, lambda strength: 0 < strength <= 1000, "above 0, and at most 1000"),
        "Steer by these multiples of the class's mean less that of the others. Dev picks one. [0.5,1,2,4]",
    )
    random_edits: int = option(
        whole(1, 100),
        f"The number of random edits of the same rank and size beside each real one. [{USUAL_RANDOM_EDITS}]",
        USUAL_RANDOM_EDITS,
    )

    def __post_init__(self) -> None:
        for name, edits in _ONLY_FOR.items():
            if getattr(self, name) and self.edit not in edits:
                raise DprobeError(
                    f"{flag(name)} is for --edit {' or '.join(edits)}, and has no effect on --edit {self.edit}."
                )
        if self.edit == STEER and not (self.along_key and self.toward):
            raise DprobeError("--edit steer needs a class, as --along KEY=VALUE: such as --along label=but.")
        if self.edit == SWAP and self.toward:
            raise DprobeError(f"A swap goes along all of a key's classes. Give --along {self.along_key}.")

    @property
    def along_key(self) -> str:
        return (self.along or "").partition("=")[0].strip()

    @property
    def toward(self) -> str:
        """The class to steer toward."""
        return (self.along or "").partition("=")[2].strip()

    @property
    def strengths(self) -> tuple[float, ...]:
        return self.strength or USUAL_STRENGTHS

    def key(self, erased: tuple[str, ...]) -> str:
        """The key that the edit is fitted to, given those of ``--erase``. A whole swap has none."""
        if erased and self.edit != ERASE:
            raise DprobeError(f"--erase is for --edit erase. --edit {self.edit} takes its key from --along.")
        if len(erased) > 1:
            raise DprobeError(
                "An intervention erases one key. Give each --erase a command or experiment of its own."
            )
        return next(iter(erased), "label") if self.edit == ERASE else self.along_key
