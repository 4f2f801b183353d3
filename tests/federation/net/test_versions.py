"""Sites on different versions of the protocol refuse each other, and name both versions."""

import asyncio
import json

import msgspec
import pytest

import veilmine as vm
from tests.federation.network import PROPOSAL
from tests.federation.sites import SEARCH, share_series
from veilmine.federation.net.transport import dial
from veilmine.federation.protocol.channel import Channel
from veilmine.federation.store.folder import Folder


@pytest.mark.parametrize(("theirs", "answered", "outdated"), [(1, 1, "ann"), (4, 3, "bob")])
def test_an_initiator_is_declined_in_a_version_that_it_reads(serve, theirs, answered, outdated):
    ann, bob, _ = serve(3)
    folder = Folder(ann.card.parent)

    async def propose():
        connection = await dial(folder.identity(), folder.key_file, folder.trusted()["bob"])
        fields = {"sender": "ann", "receiver": "bob", "challenge": connection._channel._challenge}
        header = msgspec.json.encode(
            {"version": theirs, **fields, "sequence": 0, "message": PROPOSAL}
        )
        content = len(header).to_bytes(4) + header
        frame = folder.identity().sign("message", content) + content
        connection._writer.write(len(frame).to_bytes(4) + frame)
        answer = await connection._reader.read()
        await connection.close()
        return json.loads(answer[4 + 64 + 4 :])

    answer = asyncio.run(asyncio.wait_for(propose(), 30))
    reason = (
        f"ann sent a message in version {theirs} of the protocol, and bob speaks version 3. "
        f"Upgrade Veilmine at {outdated}."
    )
    assert answer.keys() == {"version", "sender", "receiver", "challenge", "sequence", "message"}
    assert answer["version"] == answered
    assert answer["message"] == {"kind": "decline", "reason": reason}
    assert bob.log()[-1]["detail"] == reason


def test_an_older_member_is_named(serve, monkeypatch):
    share_series(sites := serve(3), "load", [10, 20, 30])
    seal = Channel.seal

    def older_at_bob(channel, letter):
        if channel._identity.name == "bob":
            channel._version = 1
        return seal(channel, letter)

    monkeypatch.setattr(Channel, "seal", older_at_bob)
    told = r"bob sent .* version 1 of the protocol, and ann speaks version 3\. Upgrade .* at bob\."
    with pytest.raises(vm.RefusedError, match=told):
        sites[0].find_motifs("load", **SEARCH)
