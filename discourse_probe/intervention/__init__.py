"""Editing a running model, to show what it uses."""
