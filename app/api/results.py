"""The base class of the workflows' results: a one-line `repr`, and HTML for notebooks."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import resources

lazy import jinja2
lazy import pandas as pd


@dataclass(frozen=True, eq=False)
class Description:
    """What a result displays. `headline` is one short line, and `table` holds formatted cells."""

    headline: str
    notes: Sequence[str] = ()
    table: pd.DataFrame | None = None


class Result(ABC):
    """A result that displays its `describe()`, which holds no trip, trip id or embedding."""

    @abstractmethod
    def describe(self) -> Description:
        """Return the text and the table to display."""

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.describe().headline}>"

    def _repr_html_(self) -> str:
        source = (resources.files(__package__) / "result.html").read_text(encoding="utf-8")
        template = jinja2.Template(source, autoescape=True, undefined=jinja2.StrictUndefined)
        return template.render(description=self.describe())
