"""Times whole training steps beside learn2learn's MAML, in one run: `make benchmark`.

Stepladder's step includes scheduling, sampling, rotation and the optimiser. learn2learn gets tensors that are
already in memory. Both train the same network with second-order gradients in float32. The two take turns, and
each figure is the median over the turns. Needs the real data sets.
"""

import argparse
import copy
from collections.abc import Callable

import torch
from learn2learn.algorithms import MAML
from timing import milliseconds
from torch.nn.functional import cross_entropy

from stepladder import load_recipe
from stepladder.execution import apply_execution, plan_execution
from stepladder.experiment import Experiment
from stepladder.trainer import Trainer

FIVE_SHOT = {"episode.shots": 5, "episode.queries": 5}
CASES = {
    "omniglot-ffn-k1": ("vision/omniglot-ffn", {}),
    "omniglot-ffn-k5": ("vision/omniglot-ffn", FIVE_SHOT),
    "omniglot-cnn-k1": ("vision/omniglot-cnn", {}),
    "omniglot-cnn-k5": ("vision/omniglot-cnn", FIVE_SHOT),
    "mini-imagenet-k1": ("vision/mini-imagenet-1shot", {"tasks_per_step": 4}),
    "mini-imagenet-k5": ("vision/mini-imagenet-5shot", {"tasks_per_step": 4}),
}


def our_step(experiment: Experiment, compiled: bool) -> Callable[[], None]:
    engine = experiment.build_engine()
    if compiled:
        apply_execution(plan_execution(experiment, engine), engine)
    return Trainer(experiment, engine).step


def learn2learn_step(experiment: Experiment) -> Callable[[], None]:
    recipe = experiment.recipe
    maml = MAML(copy.deepcopy(experiment.build_engine().model).train(), lr=recipe.learner.inner_lr)
    optimizer = torch.optim.Adam(maml.parameters(), recipe.optimizer.lr)
    support, query, _ = experiment.episodes(experiment.training_draw(experiment.target))
    tasks = list(
        zip(support.inputs[0].contiguous(), support.targets, query.inputs[0].contiguous(), query.targets, strict=True)
    )

    def step() -> None:
        optimizer.zero_grad()
        for support_images, support_labels, query_images, query_labels in tasks:
            learner = maml.clone()
            learner.adapt(cross_entropy(learner(support_images), support_labels))
            (cross_entropy(learner(query_images), query_labels) / len(tasks)).backward()
        optimizer.step()

    return step


def scheduling_step() -> Callable[[], None]:
    """What a curriculum of two axes, one of them adaptive, adds to a step."""
    ways = "curriculum.ways={difficulty: {type: ways}, pacing: {type: learning_progress}}"
    scheduler = Experiment(load_recipe("vision/omniglot-ffn", ways)).scheduler
    return lambda: scheduler.observe(scheduler.spec(1234), 0.5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=f"any of {', '.join(CASES)}")
    print(f"torch {torch.__version__}, {torch.get_num_threads()} threads, milliseconds a step\n")
    print("| Case | learn2learn | Stepladder | Ratio | Uncompiled | Ratio | Scheduling |\n" + "|---" * 7 + "|")
    for case in parser.parse_args().cases:
        name, overrides = CASES[case]
        experiment = Experiment(load_recipe(name, overrides, "curriculum=null", "hardware.device=cpu"))
        theirs, ours, eager, scheduling = milliseconds(
            {
                "learn2learn": learn2learn_step(experiment),
                "compiled": our_step(experiment, compiled=True),
                "uncompiled": our_step(experiment, compiled=False),
                "scheduling": scheduling_step(),
            }
        ).values()
        cells = f"{theirs:.0f} | {ours:.1f} | {theirs / ours:.1f}× | {eager:.1f} | {theirs / eager:.1f}×"
        print(f"| {case} | {cells} | {scheduling / ours:.2%} |", flush=True)


if __name__ == "__main__":
    main()
