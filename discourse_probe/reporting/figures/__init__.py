"""The report's figures of scores, as plain charts. Only drawing them needs matplotlib."""
