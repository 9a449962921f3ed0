"""Asks HTCondor's own evaluator, in a process of its own because some inputs crash it."""

import json
import subprocess
import sys

NO_ANSWER = "no answer"


def ask_htcondor(cases):
    """An answer for each (expression, my, target), in the form of `describe`."""
    answers = []
    while len(answers) < len(cases):
        remaining = json.dumps(cases[len(answers) :])
        child = subprocess.run(
            [sys.executable, "-P", __file__], input=remaining, capture_output=True, text=True
        )
        assert child.returncode <= 0, child.stderr
        answers += map(json.loads, child.stdout.splitlines())
        if child.returncode:
            answers.append(NO_ANSWER)
    return answers[: len(cases)]


def describe(value):
    """A form that survives JSON and keeps 1, 1.0 and true apart."""
    if isinstance(value, tuple):
        return [describe(item) for item in value]
    if isinstance(value, dict):
        return {name: describe(item) for name, item in value.items()}
    return value.name.lower() if hasattr(value, "name") else repr(value)


def _serve():
    # Importing htcondor2 turns on the fall-back from MY to TARGET and adds the stringList functions.
    import htcondor2  # noqa: F401, I001
    import classad2

    def evaluate(text, my, target):
        # The items of lists and ads come back unevaluated, so each is asked for in turn.
        value = classad2.ExprTree(text).eval(my, target)
        if isinstance(value, list):
            return tuple(evaluate(f"({text})[{index}]", my, target) for index in range(len(value)))
        if isinstance(value, classad2.ClassAd):
            return {name.lower(): evaluate(f"({text}).{name}", my, target) for name in value}
        return value

    for text, my, target in json.load(sys.stdin):
        try:
            answer = describe(evaluate(text, classad2.ClassAd(my), classad2.ClassAd(target)))
        except (UnicodeDecodeError, SystemError):
            # The bindings cannot return a string that was cut inside a character.
            answer = NO_ANSWER
        except classad2.ClassAdException:
            answer = "refused"
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    _serve()
