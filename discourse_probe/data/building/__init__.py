"""Building nsp, ordering and connective examples from running text."""
