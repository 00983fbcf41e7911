"""How much of a long text people are shown. A table can hold megabytes where a few words were meant."""

from __future__ import annotations

import re

from ..core.time.english import cut

LABEL_WIDTH, REASON_WIDTH, TEXT_WIDTH = 60, 500, 1200


def shortened(text: str, width: int = TEXT_WIDTH) -> str:
    """Without its middle, since a message ends with what can be done."""
    return text if len(text) <= width else f"{text[: width // 2]} ... {text[-(width // 2) :]}"


def short_label(label: str) -> str:
    return cut(label, LABEL_WIDTH)


def short_reason(reason: str) -> str:
    """Reasons quote labels in brackets."""
    return shortened(
        re.sub(r"(?<=\()[^()]+(?=\))", lambda label: short_label(label[0]), reason), REASON_WIDTH
    )
