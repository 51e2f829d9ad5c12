"""What a training framework has declared: how long it trains, and that it evaluates and saves."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from . import stack


class Framework(NamedTuple):
    steps_left: Callable[[Any], float]  # After the step that is ending.
    # Makes that step the last, with the evaluation and the save that were declared for a later one.
    wind_up: Callable[[Any], None]


def _wind_up_transformers(trainer: Any) -> None:
    control, args = trainer.control, trainer.args
    control.should_training_stop = True
    control.should_evaluate = args.eval_strategy != "no"
    control.should_save = args.save_strategy != "no"


def _lightning_steps_left(trainer: Any) -> float:
    total = trainer.estimated_stepping_batches
    return math.inf if total < 0 else total - trainer.global_step // max(len(trainer.optimizers), 1) - 1


def _wind_up_lightning(trainer: Any) -> None:
    trainer.should_stop, trainer.check_val_every_n_epoch = True, 1
    trainer.fit_loop.min_epochs = trainer.fit_loop.epoch_loop.min_steps = None
    for callback in trainer.checkpoint_callbacks:
        for name in ("_every_n_train_steps", "_every_n_epochs"):
            if getattr(callback, name, 0):
                setattr(callback, name, 1)


def _wind_up_torchtitan(trainer: Any) -> None:
    trainer.config.training.steps = trainer.step  # It saves at its last step.
    if trainer.config.validator.enable:
        trainer.validator.config.freq = 1


_LIGHTNING = Framework(_lightning_steps_left, _wind_up_lightning)
# By the module that defines `Trainer`.
_FRAMEWORKS = {
    "transformers.trainer": Framework(
        lambda trainer: trainer.state.max_steps - trainer.state.global_step - 1, _wind_up_transformers
    ),
    "lightning.pytorch.trainer.trainer": _LIGHTNING,
    "pytorch_lightning.trainer.trainer": _LIGHTNING,
    "torchtitan.trainer": Framework(
        lambda trainer: trainer.config.training.steps - trainer.step, _wind_up_torchtitan
    ),
}


def running_trainer() -> tuple[Framework, Any] | None:
    """The innermost trainer that has a method on the stack."""
    kinds = {sys.modules[name].Trainer: each for name, each in _FRAMEWORKS.items() if name in sys.modules}
    for frame in stack.frames() if kinds else ():
        owner = stack.variables(frame).get("self")
        for kind, framework in kinds.items():
            if issubclass(type(owner), kind):
                return framework, owner
    return None


def steering_values(owner: object) -> list[object]:
    """The attributes of an object that a model may read."""
    attributes = dict(object.__getattribute__(owner, "__dict__"))
    configs = sys.modules.get("transformers.configuration_utils")
    if issubclass(type(owner), getattr(configs, "PretrainedConfig", ())):
        # Saving writes the model's class into its config, and respells its dtype. Neither changes the model.
        attributes.update(architectures=None, dtype=str(attributes.get("dtype")).removeprefix("torch."))
    return list(attributes.values())
