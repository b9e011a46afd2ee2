"""The errors a user can meet. The command line catches the base class, once."""


class SparkUpdatesError(Exception):
    """A failure whose message says what went wrong and what to do next."""


class UsageError(SparkUpdatesError):
    """The command line asks for something that makes no sense."""


class InputError(SparkUpdatesError):
    """One input cannot be used."""

    def __init__(self, source: str, cause: str, next_step: str) -> None:
        super().__init__(f"{source}: {cause}. {next_step}")
        self.source = source
        self.cause = cause
        self.next_step = next_step


class NoAccessError(InputError):
    """The user may not read the input."""


class AbsentError(InputError):
    """A program is not installed, or says that it keeps no records."""


class NotEvidenceError(InputError):
    """The input is sound but holds nothing we read, so in a folder it is only counted."""


class EmptyError(NotEvidenceError):
    """The input has no text at all."""


class LimitError(InputError):
    """The input is past one of the limits in `sources.limits`."""


class UnknownExperimentError(UsageError):
    def __init__(self, name: str, suspects: list[str]) -> None:
        choices = ", ".join(["measure", "restart", "reboot", "unplug", "settings", *dict.fromkeys(suspects[:8])])
        super().__init__(f"--tried {name}: that does not name one suspect. Use one of {choices}.")
