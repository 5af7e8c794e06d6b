"""The built-in suites: contrasts that are generated from model-written templates, and need no download.

Each module turns a template of one suite into minimal pairs.
"""

from discourse_probe.data.suites import causality, connectives, entities, tracking
from discourse_probe.data.suites.templates import Suite

ALL_SUITES = "suites"
SUITES = {
    "suite-connectives": Suite("connectives.ini", connectives.minimal_pairs, "relation", "xiang2015"),
    "suite-entities": Suite("entities.ini", entities.minimal_pairs, "antecedent", "schuster2022"),
    "suite-causality": Suite("causality.ini", causality.minimal_pairs, "bias", "garvey1974"),
    "suite-tracking": Suite("tracking.ini", tracking.minimal_pairs, "state", "kim2023"),
}
MODEL_WRITTEN = (
    "The built-in suites are generated from model-written templates, and no person has rated their items."
)
