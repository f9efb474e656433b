"""The words in which people hear of missed deadlines."""

from collections.abc import Sequence

from dropload.alerts.notice import Notice, notice_to_owners, notice_to_sender
from dropload.config.file_days import name_for_day
from dropload.config.model import Integration
from dropload.core.clock import iso
from dropload.core.text import counted, one_line
from dropload.deadlines.misses import Miss, Stage

_MISSES_NAMED = 31
_WHAT_HAPPENED = {
    Stage.QUEUED: "has come, but is waiting to be loaded",
    Stage.INCOMPLETE: "has come, but is waiting until it is complete",
    Stage.FAILED: "has come, but failed",
    Stage.UNDONE: "was loaded, and then undone",
    Stage.DUPLICATE: "has come, but was skipped as a copy of an earlier file",
}
_HEADLINES = {
    None: "has not come",
    Stage.FAILED: "came but failed",
    Stage.UNDONE: "was undone",
    Stage.DUPLICATE: "came but was a duplicate",
}


def describe(integration: Integration, miss: Miss) -> str:
    """Return a sentence that names the file, its deadline and what has become of it."""
    zone = integration.layout.timezone
    due = f"due by {miss.deadline.at.astimezone(zone):%a %Y-%m-%d %H:%M} ({zone.key})"
    happened = _WHAT_HAPPENED[miss.came.stage] if miss.came else "has not come"
    return one_line(f"{_file_of(integration, miss)}, {due}, {happened}.")


def notices_of_misses(integration: Integration, misses: Sequence[Miss]) -> list[Notice]:
    """Return one notice for the owners and one for the sender, however many deadlines were missed."""
    if not misses:
        return []
    notice_id, brief = f"missed-{iso(misses[-1].deadline.at)}", describe(integration, misses[-1])
    text = f"{_listed(integration, misses)}\n\n{_advice_for_owners(integration, misses)}"
    notices = notice_to_owners(
        integration, notice_id, _headline(integration, misses), text, brief=brief, event="overdue"
    )
    # A sender can do nothing about a file that is whole and only waits for its turn.
    if for_sender := [miss for miss in misses if _stage_of(miss) is not Stage.QUEUED]:
        text = f"{_listed(integration, for_sender)}\n\n{_advice_for_sender(integration, for_sender)}"
        notices += notice_to_sender(integration, notice_id, _headline(integration, for_sender), text)
    return notices


def _stage_of(miss: Miss) -> Stage | None:
    return miss.came.stage if miss.came else None


def _file_of(integration: Integration, miss: Miss) -> str:
    return miss.came.name if miss.came else name_for_day(integration, miss.deadline.day)


def _headline(integration: Integration, misses: Sequence[Miss]) -> str:
    if len(misses) > 1:
        return f"{counted(len(misses), 'deadline')} missed"
    return f"{_file_of(integration, misses[0])} {_HEADLINES.get(_stage_of(misses[0]), 'is waiting')}"


def _listed(integration: Integration, misses: Sequence[Miss]) -> str:
    if len(misses) == 1:
        return describe(integration, misses[0])
    lines = [f"- {describe(integration, miss)}" for miss in misses[-_MISSES_NAMED:]]
    if earlier := misses[:-_MISSES_NAMED]:
        lines.insert(0, f"- {counted(len(earlier), 'earlier file')}, from {earlier[0].deadline.day} on.")
    return "\n".join(lines)


def _advice_for_owners(integration: Integration, misses: Sequence[Miss]) -> str:
    stages, name = set(map(_stage_of, misses)), integration.name
    advice = []
    if None in stages:
        advice.append("Ask the sender for what has not come. `dropload status` lists files with a wrong name.")
    if Stage.DUPLICATE in stages:
        advice.append("Ask the sender whether an old file was sent again in the place of the new one.")
    if Stage.FAILED in stages:
        advice.append(f"`dropload history {name}` says why a file failed.")
    if stages & {Stage.QUEUED, Stage.INCOMPLETE}:
        advice.append(f"`dropload status {name}` says why a file waits. It need not be sent again.")
    if not misses[-1].deadline.by_name:
        advice.append("A file that comes over four hours late loads as usual, but counts for the next deadline.")
    days = {miss.deadline.day for miss in misses}
    which = f"--day {misses[0].deadline.day}" if len(days) == 1 else "--all-days"
    return " ".join([*advice, f"To stop waiting for it, run `dropload dismiss {name} {which}`."])


def _advice_for_sender(integration: Integration, misses: Sequence[Miss]) -> str:
    stages = set(map(_stage_of, misses))
    advice = []
    if None in stages:
        advice.append("Please send what has not come. If you have sent it, check its name and its folder.")
    if Stage.DUPLICATE in stages:
        advice.append("If you sent an old file by mistake, please send the new one.")
    if Stage.INCOMPLETE in stages:
        last_step = f", and send {integration.wait_for} last" if integration.wait_for else ""
        advice.append(f"Please finish the upload{last_step}.")
    if stages & {Stage.FAILED, Stage.UNDONE}:
        advice.append("Send a file again only if you have been told what to correct in it.")
    return " ".join([*advice, "If there is nothing to send, please reply and say so."])
