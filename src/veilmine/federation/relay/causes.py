"""Why a connection failed, in a few words. Importing this loads no WebSocket library."""

import os
import ssl

from veilmine.federation.relay.admission import Refusal


class RelayError(Exception):
    """A relay failed or refused. The text is a clause that starts with "the relay"."""

    def __init__(self, address: str, what: str, refusal: Refusal | None = None) -> None:
        super().__init__(f"the relay {address} {what}")
        self.refusal = refusal


def cause_of(error: Exception) -> str:
    if isinstance(error, ssl.SSLError):
        return str(error.reason).lower().replace("_", " ")
    number = getattr(error, "errno", None)
    return os.strerror(number) if number and number > 0 else str(error) or "closed"
