"""transformers' Trainer, set up so that a run can be repeated, resumed and spread over devices.

sentence-transformers' trainer is passed over because it shuffles differently after resuming, and
looks data sets up on the Hub for its model card.
"""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
import transformers
from accelerate import PartialState
from accelerate.utils import broadcast_object_list

from ir_lab.core.arguments import require_kind
from ir_lab.core.device import choose_device, choose_precision
from ir_lab.core.errors import StrPath, UserError, note
from ir_lab.core.progress import progress
from ir_lab.dense.models import Checkpoint
from ir_lab.dense.training.scratch import began_as_scratch
from ir_lab.dense.training.settings import Resources, Schedule, Scratch, Training
from ir_lab.dense.training.workspace import Workspace, workspace

_REPORTS = 10


class Objective(Protocol):
    """What to learn, from examples numbered 0 to `n_examples` - 1."""

    model: Any
    n_examples: int

    def batch(self, examples: np.ndarray, rng: np.random.Generator) -> dict[str, Any]: ...

    def loss(self, model: Any, batch: dict[str, Any]) -> torch.Tensor:
        """`model` is `self.model`, wrapped so that processes share their gradients."""

    def save(self, folder: Path) -> None: ...


@dataclass(frozen=True)
class Process:
    """One of the processes that train a model. The first does all the writing and talking."""

    workspace: Workspace
    schedule: Schedule
    resources: Resources
    device: torch.device
    precision: str
    rank: int
    n_processes: int

    def note(self, message: str) -> None:
        if self.rank == 0:
            note(message)

    def resumed(self, start: Checkpoint | Scratch) -> Checkpoint | None:
        """The model as an interrupted run left it, if there was one."""
        folder = self.workspace.checkpoint()
        if folder is None:
            return None
        self.note(f"Resuming from {folder}.")
        trusted = isinstance(start, Checkpoint) and start.trust_remote_code
        return Checkpoint.find(folder, trust_remote_code=trusted)

    def fit(self, objective: Objective, config: Any) -> Training:
        """Train to the end, and publish the model. `config` is its transformer's."""
        schedule = self.schedule.completed(from_scratch=began_as_scratch(config))
        batches = _Batches(objective, schedule, self.n_processes)
        self.note(
            f"Training for {batches.steps:,} steps of {batches.size:,} on {self.n_processes} x "
            f"{self.device.type}, in {self.precision}: {schedule}"
        )
        checkpoint = self.workspace.checkpoint()
        # Loaded weights may lie in a mapped file, whose alignment changes how products round.
        for weights in objective.model.parameters():
            weights.data = weights.data.clone()
        started = time.perf_counter()
        with ExitStack() as stack:
            bar = self.rank == 0 and stack.enter_context(progress("Training", batches.steps))
            trainer = _Trainer(
                objective,
                args=self._arguments(schedule, batches.steps),
                train_dataset=batches,
                data_collator=batches.collate,
                callbacks=[_Watcher(self, bar or (lambda steps: None))],
            )
            trainer.remove_callback(transformers.PrinterCallback)
            trainer.train(resume_from_checkpoint=checkpoint and str(checkpoint))
        seconds = time.perf_counter() - started
        losses = {log["step"]: log["loss"] for log in trainer.state.log_history if "loss" in log}
        if self.rank == 0:
            model = self.workspace.staging / "model"
            objective.save(model)
            self.workspace.publish(model, schedule=repr(schedule), losses=losses)
        self.note(f"Wrote {self.workspace.output} after {seconds:.0f} s.")
        trainer.accelerator.wait_for_everyone()
        return Training(self.workspace.output, batches.steps, seconds, losses)

    def _arguments(self, schedule: Schedule, steps: int) -> Any:
        return _Arguments(
            output_dir=str(self.workspace.staging),
            use_cpu=self.device.type == "cpu",
            bf16=self.precision == "bfloat16",
            max_steps=steps,
            per_device_train_batch_size=1,  # each item of _Batches is a batch already
            train_sampling_strategy="sequential",
            learning_rate=schedule.learning_rate,
            warmup_steps=int(schedule.warmup * steps),
            weight_decay=schedule.weight_decay,
            seed=schedule.seed,
            save_strategy="no",  # _Watcher asks for checkpoints and reports
            logging_strategy="no",
            logging_nan_inf_filter=False,
            disable_tqdm=True,
            report_to="none",
            remove_unused_columns=False,
            dataloader_pin_memory=False,
            ddp_find_unused_parameters=True,  # such as BERT's own pooler
            ddp_broadcast_buffers=False,
        )


@contextmanager
def process(
    output: StrPath, job: dict[str, Any], schedule: Schedule, resources: Resources
) -> Iterator[Process]:
    """Join the other processes, if torchrun started several, and claim `output`."""
    require_kind(Schedule, schedule=schedule)
    require_kind(Resources, resources=resources)
    device = choose_device(resources.device)
    if device.index is not None:
        raise UserError(
            f"training takes a kind of device, such as {device.type}; "
            "choose among GPUs with CUDA_VISIBLE_DEVICES"
        )
    precision = choose_precision(resources.precision, device)
    if precision == "float16":
        raise UserError("training runs in float32 or bfloat16; choose one of those")
    group = PartialState(cpu=device.type == "cpu")
    job = job | {"schedule": repr(schedule), "precision": precision}
    transformers.set_seed(schedule.seed)  # for the weights that start at random
    with ExitStack() as stack:
        stack.enter_context(_quiet_transformers())
        claimed = stack.enter_context(workspace(output, job)) if group.is_main_process else None
        [shared] = broadcast_object_list([claimed])
        yield Process(
            shared, schedule, resources, device, precision, group.process_index, group.num_processes
        )


@contextmanager
def _quiet_transformers() -> Iterator[None]:
    """It would warn of each head that we add or drop on purpose, and draw a bar for each file."""
    logging = transformers.utils.logging
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


class _Batches(torch.utils.data.Dataset):
    """Item i is the share of step i // n_processes that falls to process i % n_processes.

    Shuffled epochs follow one another without a break, so every batch is full and depends only on
    the seed and its step: not on interruptions, nor on the number of processes.
    """

    def __init__(self, objective: Objective, schedule: Schedule, n_processes: int) -> None:
        assert schedule.epochs is not None
        n = objective.n_examples
        if n < max(2, n_processes):
            raise UserError(f"training needs {max(2, n_processes)} examples or more, not {n}")
        if schedule.batch_size % n_processes:
            raise UserError(
                f"a batch of {schedule.batch_size} does not split evenly over {n_processes} "
                "processes; give a multiple"
            )
        self._share = min(schedule.batch_size, n) // n_processes
        self.size = self._share * n_processes
        self.steps = math.ceil(schedule.epochs * n / self.size)
        self._objective, self._seed, self._n_processes = objective, schedule.seed, n_processes
        self._shuffled = lru_cache(2)(
            lambda epoch: np.random.default_rng([schedule.seed, epoch]).permutation(n)
        )

    def __len__(self) -> int:
        return self.steps * self._n_processes

    def __getitem__(self, item: int) -> int:
        return item

    def collate(self, items: list[int]) -> dict[str, Any]:
        [item] = items
        positions = item * self._share + np.arange(self._share)
        epochs, places = np.divmod(positions, self._objective.n_examples)
        examples = [self._shuffled(epoch)[places[epochs == epoch]] for epoch in np.unique(epochs)]
        rng = np.random.default_rng([self._seed, item, 1])  # apart from the epochs' streams
        return self._objective.batch(np.concatenate(examples), rng)


class _Arguments(transformers.TrainingArguments):
    @property
    def n_gpu(self) -> int:
        # With more, Trainer would use DataParallel, whose devices cannot share negatives.
        return min(super().n_gpu, 1)


class _Trainer(transformers.Trainer):
    def __init__(self, objective: Objective, **options: Any) -> None:
        super().__init__(model=objective.model, **options)
        self._objective = objective

    def compute_loss(self, model: Any, inputs: dict[str, Any], **unused: Any) -> torch.Tensor:
        return self._objective.loss(model, inputs)

    def _save(self, output_dir: str, state_dict: Any = None) -> None:
        if self.args.should_save:
            self._objective.save(Path(output_dir))

    def _load_from_checkpoint(self, *unused: Any) -> None:
        """Nothing to do: the objective's model was loaded from the checkpoint."""


class _Watcher(transformers.TrainerCallback):
    """Shows progress, stops a run that has diverged, and keeps one complete checkpoint."""

    def __init__(self, process: Process, advance: Callable[[float], None]) -> None:
        self._process, self._advance = process, advance

    def on_train_begin(self, args: Any, state: Any, control: Any, **unused: Any) -> None:
        self._advance(state.global_step)

    def on_step_end(self, args: Any, state: Any, control: Any, **unused: Any) -> None:
        self._advance(1)
        step, last = state.global_step, state.global_step == state.max_steps
        control.should_save = step % self._process.resources.checkpoint_every == 0 and not last
        # Reporting first means that a diverged model is never saved.
        due = step % math.ceil(state.max_steps / _REPORTS) == 0
        control.should_log = due or last or control.should_save

    def on_log(self, args: Any, state: Any, control: Any, logs: Any, **unused: Any) -> None:
        if "loss" not in logs:
            return
        step = f"step {state.global_step:,} of {state.max_steps:,}"
        if not math.isfinite(logs["loss"] + logs["grad_norm"]):
            raise UserError(f"training diverged by {step}; give a lower learning rate")
        self._process.note(f"{step}: loss {logs['loss']:.4f}")

    def on_save(self, args: Any, state: Any, control: Any, **unused: Any) -> None:
        PartialState().wait_for_everyone()  # each process saves its own random state
        if self._process.rank == 0:
            place = self._process.workspace
            place.keep_only(place.staging / f"checkpoint-{state.global_step}")
