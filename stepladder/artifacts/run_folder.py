"""The files of one run."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Literal

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from curricula import StepladderError
from domains import Codec
from domains.storage.atomic import write_atomically
from stepladder.artifacts.bundle import ModelBundle, read_record
from stepladder.artifacts.migrations import migrate, outdated_fingerprints, outdated_settings
from stepladder.artifacts.moving import relocated
from stepladder.artifacts.records import FORMAT, Calibration, LogEntry, Manifest, Progress, Result, Versioned
from stepladder.artifacts.seen import Seen
from stepladder.artifacts.tensors import plain
from stepladder.config import yaml_files
from stepladder.config.recipe import Recipe

Checkpoint = Literal["best", "last", "runner-up"]

_CHECKPOINTS = ("last.safetensors", "best.safetensors", "runner-up.safetensors")
_RESULTS = ("result.json", "scores.json", "calibration.json", "report.html")
# In the order of writing, so that a copy that is cut short is still a run that can go on.
_FILES = ("recipe.yaml", "seen.safetensors", "kit.json", "run.json", "log.jsonl", *_CHECKPOINTS[::-1], *_RESULTS[::-1])


class RunFolder:
    """Reads and writes a run's files. Of a run's workers one writes, and the others' writes do nothing."""

    def __init__(self, path: str | Path, writable: bool = True) -> None:
        self.path, self.writable = Path(path).expanduser(), writable

    @property
    def started(self) -> bool:
        return (self.path / "run.json").exists()

    @property
    def finished(self) -> bool:
        return (self.path / "result.json").exists()

    def has(self, checkpoint: Checkpoint) -> bool:
        return self._checkpoint(checkpoint).exists()

    def check_free(self, recipe: Recipe) -> None:
        """Refuse a folder in which a new run's log, checkpoints or results would replace other files."""
        self._refuse(["log.jsonl", *_CHECKPOINTS, *_RESULTS, *["tensorboard"] * recipe.tensorboard])

    def start(self, recipe: Recipe, manifest: Manifest, seen: Seen, bundle: ModelBundle | None) -> None:
        """Write all that is fixed before step 0. `run.json` comes last, since it makes the folder a run."""
        files = {
            "recipe.yaml": yaml_files.dump(saved_form(recipe)).encode(),
            "seen.safetensors": seen.to_bytes(),
            "kit.json": bundle.model_dump_json().encode() if bundle else b"",
        }
        if self.writable and not self.started:  # A start that was killed has left these very bytes.
            self._refuse(name for name, content in files.items() if not self._holds(name, content))
        for name, content in files.items():
            if content:
                self._write(name, content)
        self._write("run.json", manifest.model_dump_json(indent=1))

    def finish(self, result: Result, scores: Mapping[str, list[float]], calibration: Calibration, report: str) -> None:
        """Write the results. `result.json` comes last, since it marks the run as finished."""
        self._write("calibration.json", calibration.model_dump_json(indent=1))
        self._write("scores.json", json.dumps(scores))
        self._write("report.html", report)
        self._write("result.json", result.model_dump_json(indent=2))

    def reopen(self) -> None:
        """Remove the results, so that the run can go on."""
        for name in _RESULTS if self.writable else ():
            (self.path / name).unlink(missing_ok=True)

    def contents(self) -> dict[str, bytes]:
        """The run's files by name, to send to a machine that cannot see this folder."""
        paths = [*self.path.glob("tensorboard/*"), *(self.path / name for name in _FILES)]
        return {path.relative_to(self.path).as_posix(): path.read_bytes() for path in paths if path.is_file()}

    def receive(self, contents: Mapping[str, bytes]) -> None:
        """Become a copy of the run with these `contents`."""
        for name, content in contents.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            write_atomically(self.path / name, content)
        for name in _FILES - contents.keys():
            (self.path / name).unlink(missing_ok=True)

    def recipe(self, follow_moves: bool = True) -> dict[str, Any]:
        """The run's recipe as plain data. A file that has moved with the run is named by its new path."""
        tree = self._from_recipe(partial(migrate, "recipe.yaml"))
        return dict(relocated(tree, self.path)) if follow_moves else tree

    def outdated_settings(self) -> dict[str, Any]:
        """By dotted key, the saved value of each setting whose meaning or default has changed since."""
        return self._from_recipe(outdated_settings)

    def manifest(self) -> Manifest:
        manifest = read_record(self.path / "run.json", Manifest, "run")
        for split in self._from_recipe(outdated_fingerprints) if self.format() < FORMAT else ():
            manifest.fingerprint.pop(split, None)
        return manifest

    def seen(self) -> Seen | None:
        """The data that shaped the weights, or None if the run is from before that was recorded."""
        if self.format() < FORMAT:
            return None
        with _reading(path := self.path / "seen.safetensors"):
            return Seen.from_bytes(path.read_bytes())

    def format(self) -> int:
        """The format in which the run was saved."""
        return read_record(self.path / "run.json", Versioned, "run", migrated=False).format

    def bundle(self) -> ModelBundle | None:
        if not (path := self.path / "kit.json").exists():
            return None
        bundle = read_record(path, ModelBundle, "run")
        model = relocated(bundle.model.model_dump(mode="json"), self.path)
        return bundle.model_copy(update={"model": type(bundle.model).model_validate(model)})

    def codec(self) -> Codec | None:
        return bundle.codec if (bundle := self.bundle()) else None

    def calibration(self) -> Calibration:
        return read_record(self.path / "calibration.json", Calibration, "run")

    def result(self) -> Result:
        return read_record(self.path / "result.json", Result, "run")

    def scores(self) -> dict[str, list[float]]:
        """Each metric on each episode of the final evaluation."""
        with _reading(path := self.path / "scores.json"):
            return dict(json.loads(path.read_bytes()))

    def log(self) -> list[LogEntry]:
        with _reading(path := self.path / "log.jsonl"):
            return [LogEntry.model_validate_json(line) for line in path.read_bytes().splitlines()]

    def write_log(self, log: list[LogEntry]) -> None:
        self._write("log.jsonl", "".join(f"{record.model_dump_json()}\n" for record in log))

    def save(self, checkpoint: Checkpoint, tensors: Mapping[str, Tensor], progress: Progress) -> None:
        metadata = {"stepladder_format": str(FORMAT), "progress": json.dumps(progress.model_dump())}
        self._write(f"{checkpoint}.safetensors", save(plain(tensors), metadata))

    def load(self, checkpoint: Checkpoint) -> tuple[dict[str, Tensor], Progress]:
        with _reading(path := self._checkpoint(checkpoint)), safe_open(path, framework="pt") as file:
            return {name: file.get_tensor(name).clone() for name in file.keys()}, _progress(file)  # noqa: SIM118

    def progress(self, checkpoint: Checkpoint) -> Progress:
        """A checkpoint's counters, without reading its tensors."""
        with _reading(path := self._checkpoint(checkpoint)), safe_open(path, framework="pt") as file:
            return _progress(file)

    def rename(self, checkpoint: Checkpoint, to: Checkpoint) -> None:
        """Give a checkpoint another name, if it exists."""
        if self.writable and self.has(checkpoint):
            self._checkpoint(checkpoint).replace(self._checkpoint(to))

    def remove(self, checkpoint: Checkpoint) -> None:
        if self.writable:
            self._checkpoint(checkpoint).unlink(missing_ok=True)

    def _from_recipe[Found](self, read: Callable[[dict[str, Any], int], Found]) -> Found:
        """Apply a function to the recipe as it was saved, and to its format."""
        saved_format = self.format()
        with _reading(path := self.path / "recipe.yaml"):
            return read(yaml_files.read(path), saved_format)

    def _checkpoint(self, checkpoint: Checkpoint) -> Path:
        return self.path / f"{checkpoint}.safetensors"

    def _holds(self, name: str, content: bytes) -> bool:
        return bool(content) and (self.path / name).is_file() and (self.path / name).read_bytes() == content

    def _refuse(self, names: Iterable[str]) -> None:
        for name in names:
            if os.path.lexists(self.path / name):
                raise StepladderError(f"{self.path} is not a run, but holds {name}. Choose another --out.")

    def _write(self, name: str, content: str | bytes) -> None:
        if self.writable:
            write_atomically(self.path / name, content)


def saved_form(recipe: Recipe) -> dict[str, Any]:
    """A recipe as a run keeps it: plain data, without the variants."""
    return {key: value for key, value in recipe.tree().items() if key != "variants"}


def _progress(file: Any) -> Progress:
    return Progress.model_validate(json.loads(file.metadata()["progress"]))


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, SafetensorError, KeyError, TypeError, ValueError) as error:
        raise StepladderError(f"{path} is missing or damaged: {str(error)[:1000]}") from None
