"""Telling owners and the sender that a file which should have been encrypted was not."""

from collections.abc import Sequence

from dropload.alerts.notice import Notice, notice_to_owners, notice_to_sender
from dropload.config.model import Config
from dropload.core.text import counted, one_line
from dropload.state.batches import Batch, StagedDrop

_FILES_NAMED = 20


def unencrypted_notices(config: Config, batch: Batch, drops: Sequence[StagedDrop]) -> list[Notice]:
    integration = config.integrations.get(batch.integration)
    names = [
        one_line(part.name)
        for staged in drops
        for part, read in zip(staged.drop.parts, staged.parts, strict=False)
        if read.came_unencrypted
    ]
    if not integration or not names or batch.replay:
        return []
    notice_id, headline = f"{batch.id}-unencrypted", f"{counted(len(names), 'file')} came unencrypted"
    listed = ", ".join(names[:_FILES_NAMED]) + (" and more" if len(names) > _FILES_NAMED else "")
    fact = f"These files are expected to be encrypted with PGP, but {listed} came in plain text."
    to_owners = (
        f"{fact} Such a file is checked, loaded and archived like any other, and whoever can read the bucket can read "
        "it there. Ask the sender to encrypt again. If that is no longer wanted, remove `pgp_key` and `pgp_passphrase`."
    )
    to_sender = f"{fact} Do not send it again for that reason, but encrypt every file from now on."
    return [
        *notice_to_owners(integration, notice_id, headline, to_owners, brief=fact),
        *notice_to_sender(integration, notice_id, headline, to_sender),
    ]
