"""The result of model selection for a cascade, which `Subject.selection` holds."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from cogsim.learner.cascade.settings import CascadeSettings

Regime = Literal["whole", "careful"]


class TrainingConfiguration(NamedTuple):
    """A cascade's settings and data preprocessing for training on a table."""

    regime: Regime
    """With "whole" the rows are unmodified. With "careful" training is regularised."""
    learner: CascadeSettings
    input_noise: float = 0.0
    """The sd of the input noise, in encoded units."""


class ConfigurationScore(NamedTuple):
    """The cross-validation score of one configuration, at its best network size."""

    configuration: TrainingConfiguration
    recruit_count: int
    error: float
    """The mean squared error on held-out rows, on the scale of `task.targets`."""
    accuracy: float | None
    """None for real-valued targets."""


@dataclass(frozen=True)
class Selection:
    """The result of model selection on a table, for all subjects with the same settings.

    Examples
    --------
    >>> import cogsim
    >>> from sklearn.datasets import load_iris
    >>> selection = cogsim.grow(cogsim.Task.from_arrays(*load_iris(return_X_y=True))).selection
    >>> [row["regime"] for row in selection.summary()]
    ['whole', 'careful', 'careful', 'careful']
    """

    configuration: TrainingConfiguration
    """The selected configuration."""
    recruit_count: int | None = None
    """The size that early stopping selected, if it was used."""
    scores: tuple[ConfigurationScore, ...] = ()
    """The score of every evaluated configuration. It is empty if no stimulus was held out."""
    fold_count: int = 0
    row_count: int = 0
    """The numbers of folds and of rows in the cross-validation."""
    held_out_accuracy: float | None = None
    """The accuracy on new stimuli, estimated without selection bias."""
    better_than_chance: bool = False
    """Whether the held-out outputs of that estimate are better than chance."""
    per_subject_size: bool = False
    """Whether each subject uses early stopping on its own split, from `recruit_count` upwards.
    True if the task has more stimuli than the sample, since they may support more units."""

    def summary(self) -> list[dict[str, Any]]:
        """Return one record for each evaluated configuration, for `pandas.DataFrame`."""
        return [
            {
                "regime": score.configuration.regime,
                "candidate_decay": score.configuration.learner.candidate_decay,
                "output_decay": score.configuration.learner.output_decay,
                "input_noise": score.configuration.input_noise,
                "recruits": score.recruit_count,
                "error": round_significant(score.error),
                "accuracy": None if score.accuracy is None else round_significant(score.accuracy),
                "chosen": score.configuration == self.configuration,
            }
            for score in self.scores
        ]


def round_significant(value: float) -> float:
    """Round `value` to three significant figures."""
    return float(f"{value:.3g}")
