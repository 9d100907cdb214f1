"""Mirrors a run's log for TensorBoard."""

from pathlib import Path
from typing import Any

from curricula.errors import needs_extra
from stepladder.records import Record


def summary_writer() -> Any:
    with needs_extra("tensorboard"):
        from torch.utils.tensorboard import SummaryWriter
    return SummaryWriter


def log_to_tensorboard(folder: Path, record: Record) -> None:
    scalars = {"train/loss": record.loss} | {f"val/{name}": score.mean for name, score in record.val.items()}
    for axis, counts in record.levels.items():
        scalars |= {f"{axis}/{level}": count / sum(counts.values()) for level, count in counts.items()}
    with summary_writer()(folder) as writer:
        for name, value in scalars.items():
            if value is not None:
                writer.add_scalar(name, value, record.step)
