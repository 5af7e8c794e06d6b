"""The sizes of the CRFs, which a sweep needs to know without importing torch."""

ADJACENCY_RANK = 16
KEPT_VALUES = 3 * 2**23
"""The features of a step that are kept from its logits to its gradient."""
