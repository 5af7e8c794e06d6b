"""The paragraph of a paper's methods on interventions."""

from collections.abc import Iterator, Sequence

from discourse_probe.config.editing import ERASE, STEER
from discourse_probe.config.values import layers_in_words
from discourse_probe.exhibits.citing import listed, unbroken, without_folders
from discourse_probe.exhibits.latex import escaped
from discourse_probe.log import counted
from discourse_probe.reporting import edit_words as words
from discourse_probe.reporting.edit_words import Sites
from discourse_probe.results.edits import MOST_ADDED_LOSS


def edit_sentences(experiments: Sequence[Sites]) -> list[str]:
    """What each edit is, and then what they share. The other methods say how the untouched model is scored."""
    sentences = [sentence for sites in experiments for sentence in _edit(sites)]
    firsts = [sites[0] for sites in experiments]
    if any(first.item_folds > 1 for first in firsts):
        sentences.append(
            "Where the data has no training split, whatever is fitted goes by folds of whole groups of items, each "
            r"tested with what the others gave, and standard errors are multiplied by $\sqrt{2}$."
        )
    if any(first.probed for first in firsts):
        sentences.append(
            "Erasers, directions and probes are fitted on other examples than they are tested on, in texts that do not "
            "show which answer is right. "
            "Probes are ridge classifiers of the standardised states, whose penalty generalised cross-validation picks."
        )
    counts = " or ".join(
        dict.fromkeys(counted(first.settings["random_edits"], "random edit") for first in firsts)
    )
    sentences += [
        f"All test examples are kept, whether the model gets them right or not. Each edit has {counts} beside it. A "
        f"random edit makes the same changes under a random orthogonal map, and so has the same rank and size. "
        f"Damage is the added loss on words drawn from ordinary text.",
        r"We claim an effect only where the untouched model shows the behaviour, and where the shift exceeds that of "
        r"each random edit in either direction. That is a two-sided paired permutation test over documents or groups "
        r"of items, corrected over all of an experiment's sites by the maximum $t$ \citep{westfall1993}. Intervals are "
        r"the jackknife's for one site, and are not corrected.",
    ]
    if any(first.probed for first in firsts):
        sentences.append(
            "A fitted edit must also differ from a random direction: its mean shift over the root mean square of the "
            "random edits' is tested as Student's $t$, with Holm's correction over the sites. We give the larger $p$."
        )
    return list(dict.fromkeys(sentences)) if experiments else []


def _edit(sites: Sites) -> Iterator[str]:
    first, settings = sites[0], sites[0].settings
    key, measure = escaped(words.key_in_words(first)), escaped(words.measure_in_words(first))
    layers = layers_in_words({site.layer or 0 for site in sites}).replace("-", "--")
    subject = f"For {unbroken(without_folders(first.model))} on {unbroken(first.data)}"
    place = (
        f"{words.COMPONENTS[settings['component']]} at {layers}, {escaped(words.positions_in_words(sites))}"
    )
    shift = f"One site is edited at a time, and the shift is the change of {measure}."
    if settings["edit"] == ERASE:
        later = ", and at each later layer" if settings["component"] == "residual" else ""
        yield (
            f"{subject}, we erase {key} from the running model \\citep{{elazar2021}} with LEACE "
            f"\\citep{{belrose2023}}, at rank {first.erased_rank}, in {place}. {shift} The eraser is fitted at the "
            f"positions where it is applied. After it, a fresh probe is fitted there{later}, on "
            f"{words.fresh_probe_data(first)}."
        )
    elif settings["edit"] == STEER:
        strengths = listed(f"{strength:g}" for strength in settings["strength"])
        chooser = "another fold" if first.item_folds > 1 else "the development split"
        if first.item_folds == 1 and not first.examples["dev"]:
            chooser = "the training split"
        yield (
            f"{subject}, we add the mean state of {escaped(settings['along'])} less that of the other classes "
            f"\\citep{{rimsky2024}} to {place}. {shift} Of the strengths {strengths}, {chooser} picks the one with "
            f"the largest shift among those that raise the loss on ordinary text by at most "
            f"{100 * MOST_ADDED_LOSS:g}\\%, or else the weakest."
        )
    else:
        along = (
            f" Only their part in the span of a probe's weights for {key} is swapped \\citep{{arora2024}}, with the "
            f"whole swap for comparison."
        )
        yield (
            f"{subject}, we run the condition {escaped(settings['into'])} with the states of "
            f"{escaped(settings['from'])} \\citep{{geiger2021,zhang2024}}, in {place}.{along if key else ''} {shift}"
        )
        yield (
            "A swap's effect is its mean shift over the mean gap between the two conditions' own contexts. That gap "
            "is the behaviour that the untouched model must show, in a paired permutation test."
        )
