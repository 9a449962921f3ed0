"""How a program starts that DAGMan would run on the access point, among the user's files."""

import posixpath
from collections.abc import Sequence

from kuntur.api.notations.paths import EVERYTHING, is_outside
from kuntur.condor.sources.causes import Refusal
from kuntur.condor.sources.files import is_file
from kuntur.condor.sources.local_files import Need
from kuntur.condor.sources.reading import Reading
from kuntur.condor.tasks.cargo import Cargo, Moved
from kuntur.condor.tasks.launches import Launch
from kuntur.condor.tasks.paths import NEEDS_VOLUME
from kuntur.condor.tasks.programs import SYSTEM_FOLDERS, Program, mounted, small_script, uploaded
from kuntur.condor.tasks.spooling import program_from, whole_folder


def script_launch(reading: Reading, words: Sequence[str], folder: str, place: str) -> Launch:
    """Return the launch of a command that runs in `folder`, which is relative to the current folder.

    The first word is one of the user's programs, unless it is the system's. A command that cannot run is
    recorded as a refusal at `place`.
    """
    in_image = words[0].startswith(SYSTEM_FOLDERS)
    try:
        return (_spooled if reading.spools else _on_volume)(reading, words, folder, place, in_image)
    except Refusal as refusal:
        reading.causes.refuse(refusal.place, refusal.cause)
        return Launch(tuple(words), False, None, {})


def _spooled(reading: Reading, words: Sequence[str], folder: str, place: str, in_image: bool) -> Launch:
    local = reading.local
    try:
        if is_outside(home := local.stored(folder, "")):
            raise ValueError(f"it does not hold {folder}")
        local.take_all()
    except ValueError as error:
        mend = "submit from a folder that holds just the DAG's files, or pass --volume"
        cause = f"this runs in a copy of the current folder, which cannot be uploaded since {error}; {mend}"
        raise Refusal(place, cause) from None
    local.destinations.add(EVERYTHING)
    everything, changes = whole_folder(reading)
    inputs, program, started = [everything], Program((words[0],)), ""
    if not in_image:
        program = uploaded(reading, local.stored(folder, words[0]), place)
    if program.stored:
        local.take(program.stored, Need(place, "the script", ""))
        inputs.append(Moved(program.stored, program.stored, ("executable", *everything.flags)))
        started = program_from(home, program.stored)
    cargo = Cargo((*inputs,), (changes,))
    launch = Launch(tuple(words[1:]), False, None, {}, home * (home != EVERYTHING), cargo=cargo)
    return launch.started_by(program, started)


def _on_volume(reading: Reading, words: Sequence[str], folder: str, place: str, in_image: bool) -> Launch:
    if not reading.options.volume:
        raise Refusal(
            place, f"this runs among the DAG's files, and the cluster has no gateway, so {NEEDS_VOLUME}"
        )
    if not (home := reading.on_volume(reading.home, folder)):
        raise Refusal(place, f"{folder} is outside the volume; mount it at a folder above both")
    program = Program((words[0],))
    if not in_image:
        file, shared = reading.folder / folder / words[0], reading.on_volume(home, words[0])
        if is_file(file) and (script := small_script(reading, file, place)):
            program = mounted(script)
        else:
            program = Program((shared or posixpath.normpath(words[0]),))
    return Launch((*program.words, *words[1:]), False, program.script, {}, home)
