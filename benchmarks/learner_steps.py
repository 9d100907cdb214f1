"""Times an uncompiled step of MAML, first-order MAML and Reptile, each with its defaults, on the Omniglot FFN."""

from timing import milliseconds

import stepladder
from stepladder.training.experiment import Experiment
from stepladder.training.trainer import Trainer


def main() -> None:
    stepladder.keep_freed_memory()
    steps = {}
    for name in ("maml", "fomaml", "reptile"):
        experiment = Experiment(
            stepladder.load_recipe("vision/omniglot-ffn", "curriculum=null", f"learner.type={name}")
        )
        steps[name] = Trainer(experiment, experiment.build_engine()).step
    for name, time in (times := milliseconds(steps)).items():
        print(f"{name}: {time:.1f} ms, {time / times['maml']:.1f} times MAML's")


if __name__ == "__main__":
    main()
