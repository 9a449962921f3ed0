"""The scheduling core: a pool, and the cycle that decides what runs where. No I/O, no clock."""
