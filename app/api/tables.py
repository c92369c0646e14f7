"""The result of the workflows that give a table of scores."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import pandas as pd

from trajleak.app.api.arguments import PathLike, validate_arguments
from trajleak.app.api.results import Result
from trajleak.core.io.csv_writer import write_results_csv
from trajleak.core.io.outputs import OutputKind, validate_output


@dataclass(frozen=True, eq=False, repr=False)
class TableResult(Result):
    """A `table` of scores. `save` must not replace any of `input_paths`."""

    output_kind: ClassVar[OutputKind]
    table: pd.DataFrame
    input_paths: tuple[Path, ...]

    @validate_arguments
    def save(self, path: PathLike) -> None:
        """Write `table` as CSV, replacing only an earlier table of the same kind."""
        validate_output(Path(path), self.output_kind, *self.input_paths)
        write_results_csv(Path(path), self.table)
