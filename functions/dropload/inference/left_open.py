"""What a person can do about values and files that no proposal may decide for them."""

import re
from collections.abc import Iterator, Sequence

from dropload.core.text import one_line
from dropload.inference.draft import Draft, FeedFile
from dropload.reading.codes import FileCode

_INFINITY = re.compile(r"[-+]?(?i:inf|infinity|∞)")


def advice_on_unread(draft: Draft, files: Sequence[FeedFile]) -> Iterator[str]:
    infinities = {
        name: text
        for file in files
        for name, texts in draft.read(file).refused_texts.items()
        for text in sorted(texts)
        if _INFINITY.fullmatch(text)
    }
    for name, text in infinities.items():
        yield (
            f'`{name}` has "{text}", which no type of number holds. To keep it, make the column STRING. If it means no '
            "value, list it in `null_values`."
        )
    if undecoded := next((file for file in files if FileCode.BAD_ENCODING in draft.read(file).codes), None):
        yield (
            f"No encoding is guessed for files like {one_line(undecoded.label)}. If you know theirs, then once they "
            "have failed, `dropload fix --write --encoding NAME` sets it for them alone."
        )
