"""The error that the command line shows without a traceback."""


class UserError(Exception):
    """Something that the user can mend. Each argument is one line that names a cause."""

    def __str__(self) -> str:
        return "\n".join(self.args)
