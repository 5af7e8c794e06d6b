"""What the terminal and the report both say of an intervention. ``sites`` are the records of one experiment."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from discourse_probe.config.editing import ERASE, STEER, SWAP
from discourse_probe.config.metric_titles import metric_title
from discourse_probe.config.values import layers_in_words
from discourse_probe.exhibits.cells import estimate
from discourse_probe.exhibits.citing import listed
from discourse_probe.grouping import grouped
from discourse_probe.log import counted
from discourse_probe.reporting.contrast_words import unit_of
from discourse_probe.results.edit_records import OPPOSITE, STEERS, USED, EditResult
from discourse_probe.results.edits import AT_ANSWER, WHOLE_TEXT
from discourse_probe.results.records import Result
from discourse_probe.statistics.baselines import baseline_title
from discourse_probe.statistics.jackknife import LEVEL

Sites = Sequence[EditResult]

COMPONENTS = {
    "residual": "the residual stream",
    "attention": "the attention's output",
    "mlp": "the MLP's output",
    "heads": "each head's output",
}
_NOUNS = {ERASE: "erasure", SWAP: "swap", STEER: "steering"}
_TELLING = ("component", "expectation", "limit", "labels", "where", "chat", "normalize", "pll", "no_bos")
_MOST_HEADS_NAMED = 8
_NOTABLE_DAMAGE = 0.05
"""As a share of the untouched loss."""


def experiments_of(results: Iterable[Result]) -> list[list[EditResult]]:
    """The interventions among some records."""
    sites = [result for result in results if isinstance(result, EditResult)]
    return list(grouped(sites, lambda site: site.signature).values())


def control_of(site: EditResult) -> dict[str, Any]:
    return site.evidence["control"]


def key_of(site: EditResult) -> str:
    """What the edit is fitted to. A whole swap has nothing."""
    return site.erase or str(site.settings.get("along", "")).partition("=")[0]


def key_in_words(site: EditResult) -> str:
    return "the label" if key_of(site) == "label" else key_of(site)


def noun_of(site: EditResult) -> str:
    return _NOUNS[site.settings["edit"]]


def unit(site: EditResult) -> str:
    return "nats a token" if site.choices.get("normalize") == "mean" else unit_of(site)


def edit_title(site: EditResult) -> str:
    settings = site.settings
    if settings["edit"] == ERASE:
        return f"{site.erase} erased"
    if settings["edit"] == STEER:
        return f"steered toward {settings['along']}"
    along = f" along {settings['along']}" if "along" in settings else ""
    return f"{settings['from']} swapped into {settings['into']}{along}"


def title(site: EditResult) -> str:
    labels = site.words("label")
    settings = [labels[name] for name in _TELLING if name in labels]
    return ", ".join([f"{site.model}, {site.title}", edit_title(site), *settings])


def position_in_words(region: str) -> str:
    if region == WHOLE_TEXT:
        return "at every token"
    return "where the answer is read" if region == AT_ANSWER else f"at the last token of {region}"


def positions_in_words(sites: Sites) -> str:
    regions = list(dict.fromkeys(site.region for site in sites))
    named = [region for region in regions if region not in (WHOLE_TEXT, AT_ANSWER)]
    phrases = [f"at the last token of {'each of ' * bool(named[1:])}{listed(named)}"] if named else []
    return ", and ".join(
        [*phrases, *(position_in_words(region) for region in regions if region not in named)]
    )


def description(sites: Sites) -> str:
    """What was edited, and where."""
    first, where = sites[0], positions_in_words(sites)
    rank = f" (rank {first.erased_rank})" if first.erase else ""
    return f"{edit_title(first)}{rank}, in {COMPONENTS[first.settings['component']]}, {where}"


def signed(value: float, interval: Sequence[float] | None = None) -> str:
    """To two decimals, with no sign before a zero."""
    mean, *ends = (f"{number:+z.2f}".replace("+0.00", "0.00") for number in (value, *(interval or ())))
    return f"{mean} [{', '.join(ends)}]" if ends else mean


def p_in_words(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def p_in_cell(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def score_name(site: EditResult) -> str:
    return f"share where {site.expectation}" if site.expectation else metric_title(site.metric)


def measure_in_words(site: EditResult) -> str:
    """What a shift is a change of."""
    settings = site.settings
    if settings["edit"] == SWAP:
        if site.untouched["gap"]["has_one_target"]:
            return "the target's log-probability"
        return f"the log-odds of the target of {settings['from']} against that of {settings['into']}"
    if settings["edit"] == STEER and site.expectation:
        return f"the log-odds of the answer that {settings['along']} calls for"
    if settings["edit"] == STEER:
        return f"the log-probability of {settings['along'].partition('=')[2]} less the mean of the other connectives'"
    if site.expectation:
        return f"the margin by which {site.expectation}"
    return "the right answer's log-probability less the mean of the others'"


def untouched_sentences(site: EditResult) -> list[str]:
    """Whether the model shows the behaviour at all, which comes before anything else."""
    untouched, gain = site.untouched, site.untouched["gain"]
    score = estimate([untouched["test"]], untouched["interval"])
    stated = f"the {score_name(site)} is {score}"
    if site.expectation:
        stated = f"{site.expectation} holds for a share of {score}"
    baseline = f"the {baseline_title(gain['against'])} baseline of {gain['baseline']:.3f}"
    relation = f"above {baseline} ({p_in_words(gain['p'])})"
    if not gain["significant"]:
        relation = f"not shown to be above {baseline}" + (
            ", with too little data to test" * bool(gain["documents_needed"])
        )
    sentences = [f"Untouched, {stated}, which is {relation}."]
    if gap := untouched.get("gap"):
        sentences.append(
            f"From the context of {site.settings['into']} to that of {site.settings['from']}, {measure_in_words(site)} "
            f"changes by {signed(gap['mean'], gap['interval'])} {unit(site)} ({p_in_words(gap['p'])}): the gap."
        )
        if untouched["shows"] and not gain["significant"]:
            sentences.append("What follows is about that gap, and not about right answers.")
    if not untouched["shows"]:
        lacking = "to follow the difference between the two contexts" if gap else "to have this behaviour"
        sentences.insert(0, f"The model is not shown {lacking}, so nothing is claimed about what it uses.")
    return sentences


def sites_in_words(chosen: Sites, sites: Sites) -> str:
    """Some of the sites, by as little as tells them from the others."""
    phrases, has_regions = [], len({site.region for site in sites}) > 1
    by_region = grouped(chosen, lambda site: site.region)
    for region in dict.fromkeys(site.region for site in sites if site.region in by_region):
        members = by_region[region]
        phrase = layers_in_words({site.layer or 0 for site in members})
        if members[0].head is not None and len(members) > _MOST_HEADS_NAMED:
            phrase = f"{len(members)} heads in {phrase}"
        elif members[0].head is not None:
            phrase = listed(f"head {site.head} of layer {site.layer}" for site in members)
        phrases.append(f"{phrase} ({region})" if has_regions else phrase)
    return "; ".join(phrases)


def findings(sites: Sites) -> Iterator[str]:
    """What can be read, what the edit shows, and what limits that."""
    yield from _reading_sentences(sites)
    if sites[0].untouched["shows"]:
        yield from _use_sentences(sites)
    if sites[0].erase:
        yield from _reprobing_sentences(sites)


def _reading_sentences(sites: Sites) -> Iterator[str]:
    probes = [(site, site.probed) for site in sites if site.probed]
    if not probes:
        return
    key, majority = key_in_words(sites[0]), f"its majority of {probes[0][1]['majority']:.3f}"
    if readable := [site for site, probed in probes if probed["reads"]]:
        yield f"A ridge probe reads {key} above {majority} at {sites_in_words(readable, sites)}."
    else:
        yield f"A ridge probe is not shown to read {key} above {majority} at any site."


def _use_sentences(sites: Sites) -> Iterator[str]:
    first = sites[0]
    shown = [site for site in sites if site.verdict in (USED, STEERS)]
    if first.documents_needed:
        yield (
            f"There is too little data to test the {noun_of(first)}: that takes {first.documents_needed} independent "
            f"documents or items, and there are {first.untouched['documents']}."
        )
        return
    draws = first.settings["random_edits"]
    rivals = f"any of {draws} random edits" if draws > 1 else "a random edit"
    beyond = f"by more than {rivals} of the same rank and size moves it"
    if key_of(first):
        beyond = "by more than random edits of the same rank and size would"
    claim = {
        ERASE: f"erasing {key_in_words(first)} lowers {measure_in_words(first)}",
        SWAP: f"the swap moves {measure_in_words(first)} toward its value in {first.settings.get('from')}",
        STEER: f"steering raises {measure_in_words(first)}",
    }[first.settings["edit"]]
    if shown:
        yield f"At {sites_in_words(shown, sites)}, {claim}, {beyond}."
    else:
        yield f"At no site is the {noun_of(first)} shown to move {measure_in_words(first)} as expected, {beyond}."
    largest = max(shown or sites, key=lambda site: abs(site.shift))
    yield f"The largest {'such ' * bool(shown)}shift is at {sites_in_words([largest], sites)}: {_in_numbers(largest)}."
    if opposite := [site for site in sites if site.verdict == OPPOSITE]:
        yield f"At {sites_in_words(opposite, sites)} the shift is significant, but goes the other way."
    unused = [site for site in sites if site.probed and site.probed["reads"] and not site.is_significant]
    if unused and first.settings["edit"] != STEER:
        yield (
            f"At {sites_in_words(unused, sites)}, {key_in_words(first)} can be read but is not shown to be used"
            f"{_bounds(unused)}. That does not show that it is unused."
        )
    if close := [site for site in sites if control_of(site)["p_examples"] < LEVEL <= site.p_corrected]:
        yield (
            f"At {sites_in_words(close, sites)} the shift exceeds that of {rivals}, but not by more than another "
            f"random direction might. More --random-edits make that test sharper."
        )
    harmful = [site for site in shown if key_of(site) and is_harmful(site)]
    if harmful:
        yield (
            f"At {sites_in_words(harmful, sites)} the {noun_of(first)} also raises the loss on ordinary text by more "
            f"than {_NOTABLE_DAMAGE:.0%} beyond the random edits, so its effect may not be specific to "
            f"{key_in_words(first)}."
        )


def _in_numbers(site: EditResult) -> str:
    control = control_of(site)
    parts = [
        f"{signed(site.shift, site.shift_interval)} {unit(site)}, against {signed(control['shift'])} for the random "
        f"edits ({p_in_words(site.p_corrected)})"
    ]
    if site.effect is not None:
        ceiling = f", where the whole swap has {signed(site.whole['effect'])}" if site.whole else ""
        parts.append(f"an effect of {signed(site.effect, site.effect_interval)} of the gap{ceiling}")
    parts.append(f"the {score_name(site)} goes from {site.untouched['test']:.3f} to {site.test:.3f}")
    return "; ".join(parts)


def _bounds(sites: Sites) -> str:
    ends = [end for site in sites for end in site.shift_interval or ()]
    if not ends:
        return ""
    intervals = "interval of its shift runs" if len(sites) == 1 else "intervals of the shifts lie"
    return f": the 95% {intervals} between {signed(min(ends))} and {signed(max(ends))} {unit(sites[0])}"


def is_harmful(site: EditResult) -> bool:
    return bool(site.damage - control_of(site)["damage"] > _NOTABLE_DAMAGE * site.untouched["loss"])


def fresh_probes(site: EditResult) -> list[Mapping[str, Any]]:
    """After an erasure: the one at the site itself, and then those at later layers."""
    return site.probed["after"] if site.probed else []


def fresh_probe_data(site: EditResult) -> str:
    """What an erasure's fresh probes are fitted on."""
    if site.item_folds > 1:
        return "a fold that the eraser leaves out"
    return "the development split" if site.examples["dev"] else "a part of train that the eraser leaves out"


def _reprobing_sentences(sites: Sites) -> Iterator[str]:
    """That a fresh probe finds nothing counts only where it would have found the key without the erasure."""
    key, erased, incomplete, unchecked = key_in_words(sites[0]), [], [], []
    for site in sites:
        assert site.probed
        if fresh_probes(site)[0]["reads"]:
            incomplete.append(site)
        elif site.probed["unerased"]["reads"]:
            erased.append(site)
        elif site.probed["reads"]:
            unchecked.append(site)
    if erased:
        yield (
            f"At {sites_in_words(erased, sites)}, a fresh probe reads {key} without the erasure, and is not shown to "
            f"read it afterwards."
        )
    if incomplete:
        highest = max(incomplete, key=lambda site: fresh_probes(site)[0]["test"])
        assert highest.probed
        yield (
            f"The erasure is incomplete at {sites_in_words(incomplete, sites)}: a fresh probe still reads {key} "
            f"there, with up to {fresh_probes(highest)[0]['test']:.3f} ({highest.probed['unerased']['test']:.3f} "
            f"without the erasure). So the edit may understate how much the model relies on it."
        )
    if unchecked:
        yield (
            f"The erasure cannot be checked at {sites_in_words(unchecked, sites)}: a fresh probe, which is fitted on "
            f"{fresh_probe_data(sites[0])}, is not shown to read {key} even without it."
        )
    if rebuilt := [site for site in erased if any(probe["reads"] for probe in fresh_probes(site))]:
        yield (
            f"After the erasure at {sites_in_words(rebuilt, sites)}, a fresh probe reads {key} again at a later "
            f"layer, so the edit may understate how much the model relies on it."
        )


def sizes(site: EditResult) -> str:
    examples, documents = site.examples["test"], site.untouched["documents"]
    size = counted(examples, "item" if site.expectation else "test example")
    if documents < examples:
        size += f" in {counted(documents, 'group' if site.expectation else 'document')}"
    if site.item_folds > 1:
        return f"{size}, fitted by {site.item_folds} folds"
    part = "part of " * bool(site.erase and not site.examples["dev"])
    return f"{size}, fitted on {part}{site.examples['train']:,}" if key_of(site) else size


def key_to_test(site: EditResult) -> str:
    spread = ", and lies outside their spread" * bool(key_of(site))
    return (
        f"the shift exceeds that of each random edit, whichever way those go{spread} (corrected over "
        f"{counted(site.family, 'site')}, 0.05)"
    )


def is_by_construction(site: EditResult) -> bool:
    """To swap a whole embedding is to change the word, and to swap the whole last state is to copy the answer."""
    is_whole = site.settings["edit"] == SWAP and site.settings["component"] == "residual" and not key_of(site)
    return is_whole and site.layer in (0, site.depth)
