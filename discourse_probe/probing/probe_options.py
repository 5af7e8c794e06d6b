"""The probes that the options ask for, and whether they can do all else that is asked."""

from collections.abc import Sequence

from discourse_probe.config.declaring import flag
from discourse_probe.config.options import PROBES, Options
from discourse_probe.errors import DprobeError
from discourse_probe.log import log
from discourse_probe.probing.probes import get_probe
from discourse_probe.probing.probes.base import Probe
from discourse_probe.probing.probes.usual import UsualProbe


def chosen_probes(options: Options) -> list[Probe]:
    """The kinds of probe that were asked for. Each must be able to do all else that was."""
    kinds = options.probes.probe
    probes = list(map(get_probe, [UsualProbe()] if kinds is None else kinds))
    if not probes:
        raise DprobeError("probe is empty. Give at least one, or leave it out.")
    for probe in probes:
        if options.probes.mix and not probe.stacks:
            raise DprobeError(
                f"--mix does not apply to the probe {probe.name}, which is fitted on one layer at a time."
            )
        if options.probes.save_probe and not probe.can_be_saved:
            raise DprobeError(
                f"--save-probe does not apply to the probe {probe.name}: dprobe stores no code or pickle."
            )
        if options.validation.class_weight and not probe.takes_class_weights:
            raise DprobeError(
                f"--class-weight does not apply to the probe {probe.name}, which cannot weigh its items."
            )
    options.check_test_data()
    return probes


def check_training_options(options: Options, probes: Sequence[Probe]) -> None:
    """Fail for a training option that none of the probes takes."""
    for name in options.training.non_default():
        if not any(name in probe.options for probe in probes):
            taking = [kind for kind in PROBES if name in get_probe(kind).options]
            fix = f"Add --probe {' or '.join(taking)}, or leave it out" if len(taking) < 3 else "Leave it out"
            raise DprobeError(f"{flag(name)} has no effect on the probe {probes[0].name}. {fix}.")
    if all(len(probe.seeds(options.probes)) < (options.probes.seeds or 0) for probe in probes):
        log.warning(f"--seeds has no effect on the probe {probes[0].name}, in which nothing is random.")
