"""Figures. They are first described as plain charts, and only ``drawing`` and ``fonts`` need matplotlib."""
