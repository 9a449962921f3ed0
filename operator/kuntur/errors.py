"""The error that the command line shows without a traceback."""


class UserError(Exception):
    """Something that the user can mend. Each argument is one line that names a cause."""

    def __str__(self) -> str:
        return "\n".join(self.args)


def needs_extra(what: str, extra: str) -> str:
    return f"{what} needs the {extra} extra; in Kuntur's source folder: pip install '.[{extra}]'"
