"""Times what users call, small and large: `python benchmarks/interfaces.py`. Needs the real data sets.

A command is timed whole, from Python's start, with a cache that begins empty. Pretrained models are on disk already.
"""

import csv
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import chdir
from itertools import islice
from pathlib import Path
from time import perf_counter

import stepladder
from domains.storage.paths import default_folder
from stepladder.artifacts.run_folder import RunFolder
from stepladder.report.pages import run_page
from stepladder.training.evaluator import score_episodes

FIRST_STEP = "steps=1 curriculum=null tasks_per_step=4 evaluation.episodes=2"
COMMANDS = {
    "`--help`": "--help",
    "`list`": "list",
    "`train` for one step, Omniglot, first load": f"train vision/omniglot-ffn {FIRST_STEP} --out first",
    "The same, cached": f"train vision/omniglot-ffn {FIRST_STEP} --out ffn",
    "`train` for one step, miniImageNet, first load": f"train vision/mini-imagenet-1shot {FIRST_STEP} --out mini",
    "The same, cached ": f"train vision/mini-imagenet-1shot {FIRST_STEP} --out mini-again",
    "`plan`, Omniglot": "plan vision/omniglot-ffn",
    "`evaluate`, FFN, 2,000 episodes": "evaluate ffn evaluation.episodes=2000",
    "`compare`, FFN, 4 runs of 200 steps": "compare vision/omniglot-ffn steps=200 --seeds 2 --against baseline --out c",
    "`plan` with a teacher": "plan vision/glyphs-noisy",
    "`evaluate` with a further test": "evaluate ffn evaluation.episodes=2000 evaluation.also.more.episode.shots=5",
    "`train text/table`, 10,000 rows": "train text/table data.path=all.csv data.label=category --out table",
    "`inspect`, the same rows": "inspect text/table data.path=all.csv data.label=category",
    "`adapt` from that run, 100 texts": "adapt table few.csv --out model",
    "`adapt` with no run, 100 texts": "adapt text/table few.csv data.label=category --out direct",
    "`adapt` with no run, 50 photos": "adapt vision/folder photos --out signs",
    "`predict`, 1 text": "predict model hello",
    "`predict`, 10,000 texts": "predict model all.csv --out answers.csv",
    "`predict`, 50 photos": "predict signs photos",
    "`evaluate` a predictor, 100 texts": "evaluate direct others.csv",
    "`export`": "export model --out exported",
    "`predict` with the export, 1 text": "predict exported hello",
    "`predict` with the export, 10,000 texts": "predict exported all.csv --out fast.csv",
}


def show(name: str, work: Callable[..., object], *arguments: object) -> None:
    began = perf_counter()
    work(*arguments)
    print(f"| {name.strip()} | {perf_counter() - began:.2f} |", flush=True)


def run(command: str) -> None:
    subprocess.run([sys.executable, "-m", "stepladder", *command.split()], check=True, capture_output=True)


def write_tables() -> None:
    with (default_folder("banking77") / "train.csv").open(newline="") as file:
        header, *rows = islice(csv.reader(file), 10_001)
    for name, chosen in {"all.csv": rows, "few.csv": rows[::100], "others.csv": rows[1::100]}.items():
        with Path(name).open("w", newline="") as file:
            csv.writer(file).writerows([header, *chosen])


def copy_photos() -> None:
    for photo in sorted(default_folder("sign-digits").glob("*/*"))[::10]:
        (folder := Path("photos", photo.parent.name)).mkdir(parents=True, exist_ok=True)
        shutil.copy(photo, folder)


def main() -> None:
    print("| Call | Seconds |\n|---|---|")
    os.environ["STEPLADDER_DATA"] = str(default_folder("").absolute())
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        os.environ["STEPLADDER_CACHE"] = f"{scratch}/cache"
        write_tables()
        copy_photos()
        for name, command in COMMANDS.items():
            show(name, run, command)
        trained, folder = stepladder.load("ffn"), RunFolder("table")
        for count in (2000, 20_000):
            show(f"In Python: {count:,} test episodes, FFN", score_episodes, *trained, "test", count)
        show("In Python: a run's report", run_page, stepladder.load("table").experiment, folder.result(), folder.log())
        adapter = stepladder.Adapter("table")
        show("In Python: `adapt`, 100 texts", adapter.adapt, "few.csv")
        predictor, texts = stepladder.Predictor.load("model"), Path("all.csv").read_text().splitlines()
        for count in (1, 1000):
            show(f"In Python: `predict`, {count:,}", list, predictor.predict(texts[1 : 1 + count]))
        print(f"\nThe run on a frozen encoder takes {sum(map(len, folder.contents().values())) / 1e6:.1f} MB.")


if __name__ == "__main__":
    main()
