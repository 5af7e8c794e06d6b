import pytest


@pytest.fixture(autouse=True)
def _no_text_baselines(monkeypatch):
    """They take longer than the tiny probes here, which owe them nothing. test_surface.py checks them."""
    monkeypatch.setattr("discourse_probe.studies.planner.store_baselines", lambda *_: None)
