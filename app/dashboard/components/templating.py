"""HTML fragments from the Jinja templates in ``dashboard/templates``.

Every value is escaped unless it is `Markup`, which only templates and macros return.
"""

from typing import Any

import jinja2
from markupsafe import Markup

from trajleak.app import formatting

_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.PackageLoader("trajleak.app.dashboard"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_ENVIRONMENT.filters |= {
    "capped_rate": formatting.format_capped_rate,
    "distance": formatting.format_distance,
    "integer": formatting.format_count,
    "percent": formatting.format_percent,
    "percent_range": formatting.format_percent_range,
    "whole_percent": formatting.format_whole_percent,
}


def fill_template(name: str, /, **context: object) -> Markup:
    """Render ``templates/<name>.html`` with the variables in `context`."""
    return Markup(_ENVIRONMENT.get_template(f"{name}.html").render(context))


def load_macros(name: str) -> Any:  # noqa: ANN401
    """Return an object whose attributes are the macros of ``templates/<name>.html``.

    Examples
    --------
    >>> load_macros("common").caption("a < b")
    Markup('<p class="note">a &lt; b</p>')
    """
    return _ENVIRONMENT.get_template(f"{name}.html").module
