"""An embedding's values as a coloured HTML grid."""

from dataclasses import dataclass

import numpy as np
from markupsafe import Markup

from trajleak.app.dashboard.components.templating import fill_template
from trajleak.core.utils.typing import Floats

_MAX_DISPLAYED_VALUES = 256
_POSITIVE_COLOUR = "#e69f00"
_NEGATIVE_COLOUR = "#56b4e9"
_MAX_ALPHA = 220


@dataclass(frozen=True)
class _GridCell:
    text: str
    colour: str


def format_embedding_grid(embedding: Floats, css_class: str = "") -> Markup:
    """Return the first 256 values of a ``(d,)`` embedding, with sign as hue and size as opacity."""
    max_magnitude = max(np.abs(embedding).max().item(), 1e-12)
    decimals = int(np.clip(1 - np.floor(np.log10(max_magnitude)), 0, 4))
    cells = []
    for value in embedding[:_MAX_DISPLAYED_VALUES].tolist():
        hue = _POSITIVE_COLOUR if value > 0 else _NEGATIVE_COLOUR
        alpha = round(_MAX_ALPHA * abs(value) / max_magnitude)
        text = f"{value:z.{decimals}f}".replace("-", "−")
        cells.append(_GridCell(text, f"{hue}{alpha:02x}"))
    return fill_template(
        "embedding_grid",
        cells=cells,
        css_class=css_class,
        omitted_count=len(embedding) - len(cells),
    )
