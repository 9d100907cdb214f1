"""The settings that say where a user's table is."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from curricula import Settings, StepladderError, UserPath
from domains.tables.formats import read_table
from domains.tables.hub import read_dataset
from domains.tables.rows import Row


class TableSource(Settings):
    path: UserPath | None = None
    """A CSV, TSV, JSON Lines, Parquet or xlsx file, or the folder of a Hugging Face data set."""
    dataset: str | None = None
    """Instead of a path, the name of a data set on the Hugging Face hub."""
    config: str | None = None
    """That data set's configuration."""
    encoding: str | None = None
    """Of a text file that is not in UTF-8, UTF-16 or Windows-1252."""

    @cached_property
    def is_dataset(self) -> bool:
        return self.path is None or self.path.is_dir()

    def rows(self, required: Sequence[str]) -> Iterator[Row]:
        if (self.path is None) == (self.dataset is None):
            raise StepladderError("Give either data.path, for a table of your own, or data.dataset, for the hub's.")
        if self.path and not self.is_dataset:
            return read_table(self.path, required, self.encoding)
        return read_dataset(self.dataset or str(self.path), self.config, required)
