"""Hugging Face data sets, as rows like any table's."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from curricula import StepladderError
from domains.tables.rows import Row, rows_of_objects


def read_dataset(name: str, config: str | None, required: Sequence[str]) -> Iterator[Row]:
    """From the hub, or a folder. Where there are several splits, each row gets its own as the field `split`."""
    import datasets

    datasets.disable_progress_bars()
    try:
        saved = any(Path(name, file).is_file() for file in ("state.json", "dataset_dict.json"))
        loaded = datasets.load_from_disk(name) if saved else datasets.load_dataset(name, config)
    except (OSError, ValueError, datasets.exceptions.DatasetsError) as error:
        raise StepladderError(f"Cannot load the data set {name!r}: {error}") from None
    parts = loaded if isinstance(loaded, dict) else {"train": loaded}

    def objects() -> Iterator[dict[str, Any]]:
        for split, part in parts.items():
            names = {column: kind.names for column, kind in part.features.items() if hasattr(kind, "int2str")}
            for fields in part:
                labels = {column: names[column][fields[column]] if fields[column] >= 0 else "" for column in names}
                yield ({"split": split} if len(parts) > 1 else {}) | fields | labels

    return rows_of_objects(f"{name}, row", enumerate(objects(), start=1), required)
