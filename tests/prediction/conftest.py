from tests.probing.conftest import _no_text_baselines  # noqa: F401
