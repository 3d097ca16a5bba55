"""Questions about a table, answered with the statistics of ``relate.stats``."""
