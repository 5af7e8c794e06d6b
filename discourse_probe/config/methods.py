"""What stored results and reports know of each method. Its code is a ``Method``, which reading results never loads."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from discourse_probe.errors import unknown
from discourse_probe.tasks.protocols import Protocol, Recipe, finetuning_recipe

if TYPE_CHECKING:
    from discourse_probe.tasks.shape import Shape

NORMALISATIONS = ("sum", "mean", "pmi")
_LENGTH_BIAS = (
    "Candidates are compared by their summed log-probabilities, which favours short and common ones whatever the "
    "context. --normalize mean corrects for length, and pmi for both."
)


@dataclass(frozen=True)
class MethodOption:
    """An option that a method keeps in the ``settings`` of each result that it applies to.

    That puts it in keys, signatures, labels, filters and a report's study. Dev chooses among the values of a list.
    """

    usual: object
    """The value that labels leave out."""
    label: Callable[[Any], str]
    filter_help: str
    caveat: Callable[[Any], str] = lambda _: ""
    """What must be said beside a score that has an unusual value, if anything."""
    usual_for_contrasts: object = None
    """The value that a contrast's labels leave out, if that is another."""


@dataclass(frozen=True, kw_only=True)
class MethodProfile:
    """In the words of a profile, ``{}`` stands for the name of the probe."""

    name: str
    command: str
    activity: str
    """As in "For fine-tuning, ..."."""
    label: str
    special_labels: Mapping[str, str] = field(default_factory=dict)
    """The labels of some probes, by name."""
    noun: str
    """What has a score."""
    unit: str
    """What one run trains."""
    verb: str
    """As in "it cannot be probed"."""
    studied: str = "probed"
    """As in "only layer 6 was probed"."""
    finished: str = "Trained"
    """As in "Trained 13 probes"."""
    procedure: str = ""
    """For a paper's methods, where that does not depend on the probe."""
    recipe: Callable[[Protocol, str, "Shape"], Recipe] | None
    """The usual training under a protocol, for a task of a shape. None for a method that trains nothing."""
    trains_model: bool = False
    uses_lens: bool = False
    """Whether it reads a layer below the last through the model's head."""
    options: Mapping[str, MethodOption] = field(default_factory=dict)
    study_obstacle: str = ""
    """Why a study cannot make its results, if it cannot."""

    @property
    def is_trained(self) -> bool:
        """Whether its answers come from something that is fitted on train."""
        return self.recipe is not None

    def label_for(self, probe: str) -> str:
        return self.special_labels.get(probe, self.label.format(probe))


PROBING = MethodProfile(
    name="probe",
    command="probe",
    activity="probing",
    label="{} probe",
    special_labels={"mlp": "MLP probe", "crf": "CRF probe"},
    noun="{} probe",
    unit="probe",
    verb="probed",
    recipe=Protocol.recipe,
)
FINETUNING = MethodProfile(
    name="finetune",
    command="finetune",
    activity="fine-tuning",
    label="fine-tuned",
    noun="fine-tuned model",
    unit="model",
    verb="learned",
    procedure="the model is cut after that layer and fine-tuned with a linear head",
    recipe=lambda protocol, task, shape: finetuning_recipe(shape),
    trains_model=True,
    study_obstacle="a study does not fine-tune",
)
LIKELIHOOD = MethodProfile(
    name="likelihood",
    command="score",
    activity="scoring by likelihood",
    label="own likelihood",
    noun="model's own likelihood",
    unit="layer",
    verb="scored",
    studied="read through the model's own head",
    finished="Scored",
    recipe=None,
    uses_lens=True,
    options={
        "normalize": MethodOption(
            list(NORMALISATIONS),
            lambda names: f"by {' or '.join(names)}",
            "Of likelihoods of choices and contrasts, only those that were given just this: sum, say, or sum,mean.",
            lambda names: _LENGTH_BIAS if names == ["sum"] else "",
            usual_for_contrasts=["sum"],
        ),
        "pll": MethodOption(
            "word", "{} PLL".format, "Of masked models' likelihoods, only those by this pseudo-likelihood."
        ),
        "no_bos": MethodOption(
            False,
            lambda is_set: "no start token" if is_set else "start token",
            "Of causal models' likelihoods, only those with no start token.",
        ),
    },
)
INTERVENTION = MethodProfile(
    name="intervention",
    command="intervene",
    activity="editing the running model",
    label="intervention",
    noun="model's own likelihood",
    unit="untouched behaviour",
    verb="used for this edit",
    studied="edited",
    finished="Scored",
    recipe=None,
    uses_lens=True,
    options={
        **LIKELIHOOD.options,
        "edit": MethodOption(None, str, "Of interventions, only those with this edit."),
        "component": MethodOption("residual", str, "Of interventions, only those on this component."),
        "along": MethodOption(None, "along {}".format, "Of swaps and steering, only those along this."),
    },
)
METHOD_PROFILES = {profile.name: profile for profile in (PROBING, FINETUNING, LIKELIHOOD, INTERVENTION)}
METHOD_OPTIONS = {
    name: option for profile in METHOD_PROFILES.values() for name, option in profile.options.items()
}


def method_named(name: str) -> MethodProfile:
    """A method by its own name, or by that of its command."""
    for profile in METHOD_PROFILES.values():
        if name in (profile.name, profile.command):
            return profile
    raise unknown("method", name, METHOD_PROFILES)
