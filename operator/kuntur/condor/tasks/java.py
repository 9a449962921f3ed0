"""How a job of the java universe starts: with the image's own `java`."""

import posixpath
from contextlib import suppress

from kuntur.condor.macros.values import unquoted
from kuntur.condor.syntax.words import split_arguments
from kuntur.condor.tasks.file_lists import arrives_as, names_in, read_asked
from kuntur.condor.tasks.settings import Settings


def is_java(settings: Settings) -> bool:
    return settings.values.get("universe", "").lower() == "java"


def java_words(settings: Settings, *, spools: bool) -> tuple[str, ...]:
    """Return the words that come before the job's arguments, of which the first names the main class.

    The executable and the jar files become inputs, unless the task runs among the user's files.
    """
    if "arguments" not in settings.values:
        settings.refuse("arguments", "in the java universe, the first argument must name the main class")
    jars = [name for each in names_in(settings.values.get("jar_files", "")) for name in each.split()]
    executable = unquoted(settings.values["executable"])
    files = [executable, *jars]
    asked = read_asked(settings)
    is_transferred = not asked.in_place if asked else spools
    if is_transferred:
        settings.add_inputs(files)
        with suppress(ValueError):  # this is reported for the inputs
            files = [arrives_as(settings, each) for each in files]
    places = [(posixpath.dirname(each) or ".") if each.endswith(".class") else each for each in files]
    options = settings.read("java_vm_args", split_arguments, list[str]())
    return ("java", "-classpath", ":".join(dict.fromkeys((".", *places))), *options)
