"""Makes a site's process write down every message that it sends, and the keys of its masks."""

import json
import os
from pathlib import Path

from veilmine.federation.protocol.channel import Channel
from veilmine.federation.protocol.keys import KeyAgreement
from veilmine.federation.protocol.messages import kind_of

FOLDER = "VEILMINE_TEST_RECORDING"


def install(patch=setattr):
    seal, make_masks = Channel.seal, KeyAgreement.masks

    def write(name, **entry):
        with Path(os.environ[FOLDER], f"{name}.jsonl").open("a") as file:
            print(json.dumps(entry), file=file)

    def recorded_seal(channel, letter):
        frame = seal(channel, letter)
        kind, payload = kind_of(letter.message), bytes(letter.payload).hex()
        write(channel._identity.name, kind=kind, frame=frame.hex(), payload=payload)
        return frame

    def recorded_masks(agreement, offers):
        masks = make_masks(agreement, offers)
        # One key for each other seat, and last any private one.
        keys = [key.hex() for key in (*masks._subtracted, b"", *masks._added)]
        write(agreement.group[agreement._seat].name, kind="keys", keys=keys)
        return masks

    patch(Channel, "seal", recorded_seal)
    patch(KeyAgreement, "masks", recorded_masks)
