"""How times, quantities, sets of indexes, paths and URLs are written."""
