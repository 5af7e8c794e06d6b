"""Examples, the files that hold them, and datasets."""
