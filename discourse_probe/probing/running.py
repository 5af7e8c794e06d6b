"""One stack, from the cache to its outcomes."""

from torch import Tensor

from discourse_probe.probing.crf import crf_for
from discourse_probe.probing.inference import Verdicts
from discourse_probe.probing.jobs import Job, Outcome
from discourse_probe.probing.mdl import online_code
from discourse_probe.probing.mixing import shares
from discourse_probe.probing.tables import Table, read_layers, scaling_of
from discourse_probe.probing.training import train
from discourse_probe.store.features import FeatureSet


def run(job: Job, device: str) -> list[Outcome]:
    problem, layers, mixing = job.problem, job.layers, bool(job.mix)
    values = read_layers(FeatureSet(job.cache, job.features), problem, layers, job.pooling, device, mixing)
    # The weights of a mix would mean nothing if its layers kept scales of their own.
    scaling = scaling_of(values, problem) if job.settings.standardise or mixing else None
    table = Table(values, problem.reach, scaling)
    probes = [p if p.layer is None else p._replace(layer=layers.index(p.layer)) for p in job.probes]
    if job.code:
        codes = online_code(table, problem, job.settings, probes)
        return [Outcome(probe, code=code) for probe, code in zip(job.probes, codes, strict=True)]

    trained, crf = train(table, problem, job.settings, probes), crf_for(problem, job.settings.probe)
    places = [probe.layer or 0 for probe in probes]
    dev, test = (
        Verdicts(table, problem, crf, trained.weights, places, problem.splits[split]).predictions()
        for split in ("dev", "test")
    )
    outcomes = []
    for index, (probe, on_dev, on_test) in enumerate(zip(job.probes, dev, test, strict=True)):
        if not trained.epochs[index] or on_dev is None or on_test is None:
            outcomes.append(Outcome(probe))
            continue
        weights: dict[str, Tensor] = {name: weight[index] for name, weight in trained.weights.items()}
        if scaling:
            own = slice(None) if mixing else slice(places[index], places[index] + 1)
            weights |= {"mean": scaling[0][own], "scale": scaling[1][own]}
        outcomes.append(
            Outcome(
                probe,
                trained.epochs[index],
                {"dev": on_dev, "test": on_test},
                shares=shares(trained.weights["mix"])[index, 0].tolist() if mixing else None,
                weights={name: w.cpu().numpy() for name, w in weights.items()} if job.keep_weights else None,
            )
        )
    return outcomes
