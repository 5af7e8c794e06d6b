"""What stored results and reports know of each method. Its code is a ``Method``, which reading results never loads."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from discourse_probe.tasks.protocols import Protocol, Recipe, finetuning_recipe

if TYPE_CHECKING:
    from discourse_probe.tasks.shape import Shape


@dataclass(frozen=True, kw_only=True)
class MethodProfile:
    """In the words of a profile, ``{}`` stands for the name of the probe."""

    name: str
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
    activity="scoring by likelihood",
    label="own likelihood",
    noun="model's own likelihood",
    unit="layer",
    verb="scored",
    studied="read through the model's own head",
    finished="Scored",
    recipe=None,
    study_obstacle="a study does not run dprobe score",
)
METHOD_PROFILES = {profile.name: profile for profile in (PROBING, FINETUNING, LIKELIHOOD)}
