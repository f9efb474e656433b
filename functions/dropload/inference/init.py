"""What `init` proposes: an integration for each feed among the samples, and layouts for those that are alike."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from dropload.config.columns import entries_in
from dropload.config.file_days import DAY
from dropload.config.matching import day_time_in
from dropload.config.model import Strategy
from dropload.core.errors import ConfigError
from dropload.core.problems import Problem
from dropload.core.scheme import ColumnType
from dropload.core.text import place_of
from dropload.inference.config_file import ConfigFile
from dropload.inference.decide import Ask, Question
from dropload.inference.draft import Draft, FeedFile, OnProgress, with_short_scheme
from dropload.inference.file_names import PARTITION, pattern_for
from dropload.inference.follow import Follower
from dropload.inference.guessed_types import mark_guesses
from dropload.inference.names import integration_name
from dropload.inference.outline import Settings
from dropload.inference.propose import Proposal, Proposer
from dropload.inference.samples import in_natural_order
from dropload.inference.strategy import fitting_strategy

_OWN_SETTINGS = ("file_name", "variants", "insert_strategy", "partition_by", "lineage", "notify", "sender")
_MOST_UNREADABLE_AT_THE_START = 20
_WHICH_STRATEGY = Question(
    "--strategy",
    "One file cannot show how the files of this feed relate to each other.",
    (("append", "each file has new rows"), ("replace", "each file is a full snapshot, and only the last counts")),
)


@dataclass(frozen=True, kw_only=True)
class InitOptions:
    """What the user has said."""

    stated: Mapping[str, Any]  # Reading settings, such as the encoding.
    header: bool | None
    positions: Sequence[str]
    strategy: str | None
    recipients: Mapping[str, Sequence[str]]  # `notify` and `sender`.
    ask: Ask
    now: datetime
    on_progress: OnProgress


@dataclass
class Feed:
    """One proposed integration."""

    name: str
    settings: Settings
    files: int = 0
    rows: int = 0
    notes: list[str] = field(default_factory=list)
    undecided: list[str] = field(default_factory=list)
    to_mend: dict[str, list[Problem]] = field(default_factory=dict)  # By the label of each file that would not load.
    refused: dict[str, str] = field(default_factory=dict)  # Likewise, the reasons why nothing could be made of it.


def propose_feed(name: str, samples: Sequence[FeedFile], target: ConfigFile, options: InitOptions) -> Feed:
    """Work out one feed's integration. Raises ConfigError if nothing can be made of any of the files."""
    pattern = pattern_for([sample.name for sample in samples], target.config.integrations.values(), options.now)
    if not pattern:
        raise ConfigError(f"No one pattern takes the names of all the files of '{name}'. Leave out --name.")
    feed, files = Feed(name, {}), _in_order(samples, pattern)
    first, is_order_assumed = _first_proposal(files, target, options, feed.refused)
    files = [file for file in files if file.label not in feed.refused]
    settings = {"file_name": pattern, **first.settings}
    settings["scheme"] = [*entries_in(settings["scheme"]), *_partition_columns(files, first)]
    draft = Draft(name, settings, target.document, options.now)
    draft.guessed = {
        column.name for column in first.decision.columns if not (column.evidence.has_values or column.evidence.stored)
    }
    feed.notes, feed.undecided = list(first.decision.notes), list(first.decision.undecided)
    if len(files) > 1:
        follower = Follower(
            draft, files, ask=options.ask, stated=options.stated, has_table=False, on_progress=options.on_progress
        )
        follower.is_order_assumed = is_order_assumed
        follower.follow()
        for stranger in follower.strangers:
            if not draft.read(stranger).loads:
                feed.refused[stranger.label] = (
                    f"{stranger.name} has other columns than the files that are named like it."
                )
        files = [file for file in files if file.label not in feed.refused]
    mark_guesses(draft)
    feed.notes += draft.changes
    feed.undecided += draft.doubts
    _count(feed, draft, files, first)
    if empty := [f"`{name}`" for name in draft.entries() if name in draft.guessed]:
        feed.notes.append(f"These columns had no value, so STRING is only a guess: {', '.join(empty)}.")
    if any(column.type is ColumnType.TIMESTAMP for column in draft.integration.layout.columns):
        feed.notes.append(
            f"A time that names no zone is read as {target.config.timezone.key}. For another, set `timezone`."
        )
    strategy = _strategy(feed, draft, files, options)
    recipients = {setting: list(addresses) for setting, addresses in options.recipients.items() if addresses}
    if not any(column.date_formats for column in draft.integration.layout.columns):
        draft.change({"date_format": None})
    feed.settings = {**with_short_scheme(draft.settings), **strategy, "lineage": True, **recipients}
    return feed


def with_feeds(document: Mapping[str, Any], feeds: Sequence[Feed]) -> dict[str, Any]:
    """Return the config with the feeds in it. Those that are read alike share a layout."""
    result = deepcopy(dict(document))
    alike = defaultdict(list)
    for feed in feeds:
        result.setdefault("integrations", {})[feed.name] = feed.settings
        alike[json.dumps(_shared_part(feed.settings), sort_keys=True)].append(feed)
    for group in alike.values():
        if len(group) == 1:
            continue
        layouts = result.setdefault("layouts", {})
        name = integration_name(re.sub(r"\{.*?\}|\[.*?\]|[*?]", "", group[0].settings["file_name"].rpartition("/")[2]))
        name = name if name not in layouts else f"{group[0].name}_layout"
        layouts[name] = _shared_part(group[0].settings)
        for feed in group:
            own = {setting: value for setting, value in feed.settings.items() if setting in _OWN_SETTINGS}
            result["integrations"][feed.name] = {"file_name": own["file_name"], "layout": name, **own}
    return result


def _shared_part(settings: Settings) -> Settings:
    return {setting: value for setting, value in settings.items() if setting not in _OWN_SETTINGS}


def _in_order(samples: Sequence[FeedFile], pattern: str) -> list[FeedFile]:
    times = {sample: day_time_in(pattern, sample.name) for sample in samples}
    ordered = sorted(samples, key=lambda sample: (str(times[sample]), in_natural_order(sample)))
    return [replace(sample, day=time.date()) if (time := times[sample]) else sample for sample in ordered]


def _first_proposal(
    files: Sequence[FeedFile], target: ConfigFile, options: InitOptions, refused: dict[str, str]
) -> tuple[Proposal, bool]:
    """Return the proposal for the first file that makes sense, and whether it assumes an order of day and month."""
    assumed = []

    def ask(question: Question) -> str | None:
        if len(files) > 1 and {"dmy", "mdy"} <= dict(question.answers).keys():
            assumed.append(question)
            return "dmy"
        return options.ask(question)

    errors, fallback = [], None
    for file in files[:_MOST_UNREADABLE_AT_THE_START]:
        assumed.clear()
        proposer = Proposer(
            open_file=file.open,
            name=file.name,
            given=options.stated,
            header=options.header,
            positions=options.positions,
            timezone=target.config.timezone.key,
            ask=ask,
            now=options.now,
        )
        try:
            proposal = _in_either_encoding(proposer) if len(files) > 1 else proposer.propose()
        except ConfigError as error:
            errors.append(error)
            refused[file.label] = str(error)
            continue
        # An error page or an empty export is no model for the files after it.
        if len(proposal.decision.columns) > 1 and proposal.verdict.rows:
            return proposal, bool(assumed)
        fallback = fallback or (proposal, bool(assumed))
    if not fallback:
        raise errors[0]
    return fallback


def _in_either_encoding(proposer: Proposer) -> Proposal:
    """Propose for a feed's first file, which may be UTF-8 although an encoding was stated for some of the others."""
    try:
        return proposer.propose()
    except ConfigError:
        if "encoding" in proposer.given:
            with suppress(ConfigError):
                given = {name: value for name, value in proposer.given.items() if name != "encoding"}
                return replace(proposer, given=given).propose()
        raise


def _partition_columns(files: Sequence[FeedFile], first: Proposal) -> Iterator[Settings]:
    """Yield a column for each key=value folder, unless the files hold it themselves."""
    values = defaultdict(set)
    for file in files:
        for key, value in PARTITION.findall(file.name):
            values[key].add(value)
    forms = {ColumnType.DATE: r"\d{4}-\d\d-\d\d", ColumnType.INTEGER: r"0|[1-9]\d{0,17}", ColumnType.STRING: ".*"}
    for key, texts in values.items():
        if all(key.lower() != column.name.lower() for column in first.decision.columns):
            texts.discard("__HIVE_DEFAULT_PARTITION__")
            kind = next(kind for kind, form in forms.items() if all(re.fullmatch(form, text) for text in texts))
            yield {"name": key, "type": kind.value, "from_path": f"(?:^|/){key}=([^/]+)/"}


def _count(feed: Feed, draft: Draft, files: Sequence[FeedFile], first: Proposal) -> None:
    for file in files:
        # A single sample has been read under these settings already, and may be large.
        reading = draft.read(file) if len(files) > 1 else first.verdict
        feed.files += 1
        feed.rows += reading.rows
        if reading.problems:
            feed.to_mend[file.label] = reading.problems
        if swallowed := reading.swallowed_rows:
            feed.notes.append(f"A run would hold {file.label} back. {place_of(swallowed)}: {swallowed.message}")


def _strategy(feed: Feed, draft: Draft, files: Sequence[FeedFile], options: InitOptions) -> Settings:
    """Return the strategy's settings. Only one that was assumed is left unwritten, so that `fix` may revise it."""
    fit = fitting_strategy(draft, files) if len(files) > 1 else None
    chosen = options.strategy or (None if fit else options.ask(_WHICH_STRATEGY))
    if fit and chosen in (None, fit.strategy):
        feed.notes.append(f"The strategy is `{fit.strategy}`. {fit.evidence}")
        return {"insert_strategy": fit.strategy.value} | (
            {"partition_by": fit.partition_by} if fit.partition_by else {}
        )
    if not chosen:
        feed.notes.append(
            f"{_WHICH_STRATEGY.doubt} `append` is assumed, which keeps the rows of all. If each file is a full "
            "snapshot, use --strategy, or give `init` several files."
        )
        return {}
    if chosen != Strategy.REPLACE_PARTITIONS:
        return {"insert_strategy": chosen}
    dated = [column.name for column in draft.integration.layout.columns if column.type is ColumnType.DATE]
    if not files[0].day and len(dated) != 1:
        raise ConfigError(
            "--strategy replace_partitions needs a day in the files' names, or just one DATE column. Leave it out, "
            "and set 'insert_strategy' and 'partition_by' in the config."
        )
    return {"insert_strategy": chosen, "partition_by": DAY if files[0].day else dated[0]}
