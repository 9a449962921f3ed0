"""The names of scripts and nested steps. `kuntur q` needs them, so this module imports no model."""

import hashlib

SCRIPTS = {"pre": "pre", "post": "post", "hold": "onHold"}
"""The field of each script, by the word that is added to the step's name to name the script."""

LONGEST_LABEL = 63


def step_label(path: str) -> str:
    """Return the name by which commands and the spool know a step, given its path such as `outer.inner`."""
    if len(path) <= LONGEST_LABEL:
        return path
    return f"{path[: LONGEST_LABEL - 9]}-{hashlib.sha256(path.encode()).hexdigest()[:8]}"


def script_name(step: str, script: str) -> str:
    """Return the name under which a script's Jobs, logs and outputs are found, as a step's are."""
    return f"{step}.{script}"
