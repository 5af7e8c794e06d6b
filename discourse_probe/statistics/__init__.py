"""From stored predictions to one table of scores, with its intervals, choices and paired tests."""
