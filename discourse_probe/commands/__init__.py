"""The public functions. They join the stages, which do not know of each other."""
