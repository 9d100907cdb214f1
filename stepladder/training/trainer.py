"""The one training loop."""

from contextlib import nullcontext
from datetime import timedelta
from functools import cached_property
from math import inf, isfinite
from time import perf_counter

import torch
from torch import Tensor

from curricula import EpisodeSpec, ModelView, StepladderError
from curricula.catalog import Numbers, Question
from curricula.pacings.base import State
from curricula.randomness import key
from domains import Draw
from domains.progress import note, progress_bar
from learners import Engine, Learner
from learners.functional.population import measure_population
from stepladder.artifacts.records import LogEntry, Progress
from stepladder.artifacts.run_folder import RunFolder
from stepladder.artifacts.tensors import (
    load_state,
    load_weights,
    observations_as_tensors,
    observations_in,
    own_weights,
    state_of,
)
from stepladder.training.ema import Ema
from stepladder.training.evaluator import leading_metric, protocol, score_episodes
from stepladder.training.experiment import Experiment
from stepladder.training.intervals import summarise
from stepladder.training.levels.judges import EngineJudge
from stepladder.training.levels.rates import learning_rates, share_done
from stepladder.training.runtime.interrupts import Interrupts
from stepladder.training.runtime.tensorboard_log import log_to_tensorboard
from stepladder.training.runtime.workers import WorkerLost


class Trainer:
    """Takes an experiment's steps on an engine, and validates and saves as the recipe says."""

    def __init__(self, experiment: Experiment, engine: Engine) -> None:
        self.experiment, self.engine, self.recipe = experiment, engine, experiment.recipe
        self.progress = Progress()
        self._interrupts = Interrupts()
        self._rates = learning_rates(experiment)
        self._ema = Ema(engine.meta_parameters, self.recipe.optimizer.average, engine.running_statistics)

    @cached_property
    def optimizers(self) -> dict[type[Learner], torch.optim.Optimizer]:
        """One for each type of learner, since the moments of one's gradients would mislead another's steps."""
        build, engine = self.recipe.optimizer.build, self.engine
        return {kind: build(engine.model, engine.meta_parameters) for kind in self.experiment.learners.types}

    def run(self, folder: RunFolder) -> None:
        """Train to the end, from the folder's last checkpoint if it has one."""
        self._measure_population()
        if not self.recipe.steps:
            folder.save("best", own_weights(self.engine), self.progress)
            folder.save("last", {}, self.progress)
            folder.write_log([])
            return
        if folder.has("last"):
            self._restore(folder)
        recipe, progress = self.recipe, self.progress
        if progress.logged_step < progress.step:
            folder.rename("runner-up", to="best")
        folder.remove("runner-up")
        with self._interrupts.listening(), progress_bar("Training", recipe.steps, progress.step) as advance:
            try:
                if recipe.evaluation.at_start and not progress.log:
                    self._validate(folder)
                while progress.logged_step < recipe.steps:
                    due = progress.step % recipe.evaluation.every == 0 or progress.step == recipe.steps
                    if due and progress.logged_step < progress.step:
                        self._validate(folder)
                    else:
                        # Running statistics change as the model runs, so such a step must not be cut short.
                        with self._interrupts.held() if recipe.model.norm == "running" else nullcontext():
                            self.step()
                        advance(1)
            except (KeyboardInterrupt, WorkerLost):
                with self._interrupts.held():
                    self._save(folder)
                    note(f"Stopped and saved at step {progress.step:,}. The same command resumes.")
                raise
        if max(map(self._merit, progress.log)) == -inf:
            raise StepladderError("No validation gave a finite score. Lower learner.inner_lr, in a new run.")

    def step(self) -> None:
        """Take one step of the outer optimiser."""
        optimizers = self.optimizers  # A process's first one takes seconds to import, which are no part of training.
        began, experiment, progress = perf_counter(), self.experiment, self.progress
        asked = self._refresh()
        spec = experiment.scheduler.spec(progress.step)
        losses, by_objective, weighting = self._backward(experiment.training_draw(spec, progress.step))
        if not isfinite(loss := losses.mean().item()):
            raise self._diverged(f"The loss is {loss}")
        flops, curriculum_flops = self._flops(spec, asked)
        optimizer = optimizers[type(experiment.learners.of(spec))]
        with self._interrupts.held():
            self.recipe.optimizer.step(optimizer, spec.scale("lr") * self._rates(progress.step))
            self._ema.update()
            experiment.scheduler.observe(spec, loss, by_objective)
            for axis, level in spec.levels.items():
                counts = progress.levels.setdefault(axis, {})
                counts[level] = counts.get(level, 0) + 1
            progress.weighting = weighting
            progress.loss_sum += loss
            progress.examples += self.recipe.tasks_per_step * experiment.domain.examples(spec)
            progress.flops += flops + curriculum_flops
            progress.curriculum_flops += curriculum_flops
            progress.step += 1
            progress.seconds += perf_counter() - began

    def _refresh(self) -> list[Question]:
        """Show the model to the difficulties that are due to look at it, and return what they asked."""
        experiment, step, asked = self.experiment, self.progress.step, list[Question]()

        def ask(question: Question) -> Numbers:
            self._check_weights()
            self._measure_population()
            asked.append(question)
            judge = EngineJudge(experiment.scheduler.catalog, experiment.domain, self.engine, experiment.workers)
            return judge.answer(question, key(self.recipe.seed, "refresh", step))

        if experiment.scheduler.refresh(step, ModelView(ask)):
            experiment.compute.steps.forget_levels()
        return asked

    def _flops(self, spec: EpisodeSpec, asked: list[Question]) -> tuple[int, int]:
        """What this step cost, and what its difficulties did."""
        compute, step = self.experiment.compute, self.progress.step
        if step and not self.progress.flops:  # The run began uncounted, and a part of the count would mislead.
            return 0, 0
        difficulties = compute.answers(self.engine, asked) + (0 if step else compute.teachers)
        return compute.steps.flops(self.engine, spec, step / self.recipe.steps), difficulties

    def _backward(self, draw: Draw) -> tuple[Tensor, dict[str, float], State]:
        """The losses of all the step's tasks, those of its objectives, and the weighting's next state."""
        engine, workers, state = self.engine, self.experiment.workers, self.progress.weighting
        episodes, done = self.experiment.episodes(draw), draw.step / self.recipe.steps
        seeds, shares = torch.from_numpy(draw.uniforms("dropout") * 2**32).long(), None
        if weighting := self.recipe.weighting:
            losses = workers.join(engine.losses(episodes, done, seeds), draw.width)
            weights, state = weighting.shares(losses.cpu().double().numpy(), state)
            shares = torch.from_numpy(weights[draw.slots.start : draw.slots.stop])
        elif workers.size > 1:
            shares = torch.full([len(draw.slots)], 1 / draw.width, dtype=torch.float64)
        losses = workers.join(engine.backward(episodes, done, shares, seeds), draw.width)
        workers.add_gradients(engine.meta_parameters)
        if by_objective := engine.by_objective:
            totals = workers.total(losses.new_tensor(list(by_objective.values())))
            by_objective = dict(zip(by_objective, totals.tolist(), strict=True))
        return losses, by_objective, state

    def _validate(self, folder: RunFolder) -> None:
        progress, evaluation = self.progress, self.recipe.evaluation
        # A longer run would not validate here. So that this one can be extended, what came before is kept.
        only_at_end = progress.step % evaluation.every != 0
        if only_at_end:
            with self._interrupts.held():
                self._save(folder)
        self._check_weights()
        self._ema.swap_in(True)  # until the run is saved
        self._measure_population()
        count = min(evaluation.val_episodes, self.experiment.episode_count("val"))
        record = LogEntry(
            **progress.model_dump(include={"step", "examples", "flops", "curriculum_flops", "seconds", "levels"}),
            loss=progress.loss_sum / (progress.step - progress.logged_step) if progress.step else None,
            val=summarise(score_episodes(self.experiment, self.engine, "val", count)),
        )
        with self._interrupts.held():
            best = all(self._merit(record) > self._merit(earlier) for earlier in progress.log)
            progress.log.append(record)
            progress.loss_sum, progress.levels = 0.0, {}
            # `last` comes last: a run that dies before it repeats these steps and writes the same files.
            if best and only_at_end and len(progress.log) > 1:
                folder.rename("best", to="runner-up")
            if best:
                folder.save("best", own_weights(self.engine), progress)
            folder.write_log(progress.log)
            if only_at_end:
                self._ema.swap_in(False)
            else:
                self._save(folder)
        if self.recipe.tensorboard and folder.writable:
            log_to_tensorboard(folder.path / "tensorboard", record)
        self._announce(record, count)

    def _merit(self, record: LogEntry) -> float:
        """Adaptation may diverge, as while another learner trains the model. Any finite score then beats it."""
        domain = self.experiment.domain
        score = record.val[domain.metric].mean
        return (score if domain.higher_is_better else -score) if isfinite(score) else -inf

    def _announce(self, record: LogEntry, count: int) -> None:
        steps, metric, log = self.recipe.steps, self.experiment.domain.metric, self.progress.log
        leading, how = (
            leading_metric(self.experiment, self.engine),
            protocol(self.experiment, self.engine, "val", count),
        )
        score = f"val {leading} {record.val[leading].mean:.3f}"
        if leading != metric:
            score += f", transductive {metric} {record.val[metric].mean:.3f} ({how.sizes})"
        else:
            score += f" ({how.brief})"
        if not record.step:
            note(f"untrained  {score}")
            return
        since_step, since_seconds = (log[-2].step, log[-2].seconds) if len(log) > 1 else (0, 0.0)
        before, now = map(share_done(self.experiment), (since_step, record.step))
        left = timedelta(seconds=round((record.seconds - since_seconds) * (1 - now) / (now - before)))
        note(f"step {record.step:,}/{steps:,}  loss {record.loss:.3f}  {score}  about {left} left")

    def _save(self, folder: RunFolder) -> None:
        self._ema.swap_in(False)
        self._check_weights()
        self.progress.scheduler = self.experiment.scheduler.state
        state = state_of(list(self.optimizers.values())) | self._ema.tensors
        state |= observations_as_tensors(self.experiment.scheduler.observations)
        folder.save("last", own_weights(self.engine) | state, self.progress)

    def _restore(self, folder: RunFolder) -> None:
        tensors, self.progress = folder.load("last")
        load_weights(self.engine, tensors)
        load_state(list(self.optimizers.values()), tensors)
        self._ema.load(tensors)
        self.experiment.scheduler.state = self.progress.scheduler
        self.experiment.scheduler.restore(observations_in(tensors))
        self.experiment.compute.steps.forget_levels()
        note(f"Resuming at step {self.progress.step:,}.")

    def _measure_population(self) -> None:
        if self.recipe.model.norm == "population":
            measure_population(self.engine.network, self.experiment.training_sample())

    def _check_weights(self) -> None:
        if not all(parameter.isfinite().all() for parameter in self.engine.meta_parameters):
            raise self._diverged("The weights are not finite")

    def _diverged(self, symptom: str) -> StepladderError:
        step, kept = self.progress.step, self.progress.logged_step
        return StepladderError(
            f"{symptom} at step {step:,}: training gave non-finite values. "
            + (f"The checkpoint of step {kept:,} is kept. " if kept else "")
            + "Lower optimizer.lr or learner.inner_lr, or set optimizer.clip, in a new run."
        )
