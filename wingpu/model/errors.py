"""Errors whose message is written for the user: the cause first, then the remedy."""


class WingpuError(Exception):
    """Base of every error that is shown without a traceback."""

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(f"{cause} {remedy}" if remedy else cause)
        self.cause, self.remedy = cause, remedy


class StackError(WingpuError):
    """A stack, catalog file, lock or template is wrong, whatever the hardware."""


class HostError(WingpuError):
    """Something failed on one host, or cannot work there. Other hosts go on."""


class MismatchError(HostError):
    """The host was read, and cannot take its stack until a person acts."""
