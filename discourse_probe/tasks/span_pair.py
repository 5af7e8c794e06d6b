"""The shape that a task of the shape ``span`` takes where its examples have two spans each."""

from discourse_probe.tasks.span import span_shapes

SHAPE, REGRESSION_SHAPE = span_shapes("span_pair", 2)
