"""The names that Kuntur puts on objects. Users' programs rely on them."""

GROUP = "kuntur.dev"
VERSION = "v1alpha1"
API_VERSION = f"{GROUP}/{VERSION}"
POLICY_NAME = "default"

JOB_LABEL = f"{GROUP}/job"
INDEX_LABEL = f"{GROUP}/index"
ATTEMPT_ANNOTATION = f"{GROUP}/attempt"
MACHINE_ANNOTATION = f"{GROUP}/machine"
USER_ANNOTATION = f"{GROUP}/user"
MAX_RUNTIME_ANNOTATION = f"{GROUP}/max-runtime"
DATA_CLASSES_ANNOTATION = f"{GROUP}/data-classes"
FINALIZER = f"{GROUP}/count"
STOP_CONDITION = f"{GROUP}/ToldToStop"

DEDICATED_TAINT = f"{GROUP}/dedicated"
LIFT_QUARANTINE_ANNOTATION = f"{GROUP}/lift-quarantine"

INDEX_VARIABLE = "KUNTUR_INDEX"
ATTEMPT_VARIABLE = "KUNTUR_ATTEMPT"
