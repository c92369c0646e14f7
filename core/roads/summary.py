"""The record of how a source of streets was interpreted."""

from dataclasses import dataclass

from trajleak.core.io.resolver import ColumnUsage


@dataclass(frozen=True)
class RoadSummary:
    """What a reader found in a source of streets.

    Attributes
    ----------
    node_count, segment_count
        Junctions, and one-way segments between them.
    excluded_count
        Ways or rows that were left out because they are not public streets for cars.
    unknown_direction_count
        OpenStreetMap ways whose ``oneway`` value is not a known one, and so counts as absent.
    columns
        The used and the ignored columns, if the source is a table.
    """

    node_count: int = 0
    segment_count: int = 0
    excluded_count: int = 0
    unknown_direction_count: int = 0
    columns: ColumnUsage | None = None

    def describe(self) -> str:
        """Return the summary as a paragraph of plain text."""
        sentences = [
            f"Streets: {self.node_count:,} junctions and {self.segment_count:,} one-way segments."
        ]
        if self.excluded_count:
            sentences.append(f"Left out as not public streets for cars: {self.excluded_count:,}.")
        if self.unknown_direction_count:
            sentences.append(f"Unknown oneway values ignored: {self.unknown_direction_count:,}.")
        if self.columns is not None:
            sentences.append(self.columns.describe())
        return " ".join(sentences)
