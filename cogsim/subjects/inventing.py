"""Generation beyond the training labels: one-class learning, added and invented categories."""

from dataclasses import fields, replace
from functools import lru_cache, partial
from typing import Any

import numpy as np

from cogsim.core.coding import Coding
from cogsim.core.errors import CogsimError, validate_integer
from cogsim.core.one_class import OneClassTask
from cogsim.core.prior.sampling import sample_stimuli
from cogsim.core.seeds import build_rng, derive_seed
from cogsim.core.space import InputSpace
from cogsim.core.task import Task
from cogsim.core.unit_box import from_unit_box
from cogsim.generator.examples import Examples
from cogsim.generator.sampler import Sampler
from cogsim.generator.short_chain import CONTINUED_CHAIN_LENGTH, INITIAL_CHAIN_LENGTH, ShortChain
from cogsim.learner.growth import grow
from cogsim.learner.interface import BaseSubject
from cogsim.learner.network import Network
from cogsim.tables.precision import infer_discrete_values

BACKGROUND = "background"
BACKGROUND_COUNT = 1000
KNOWN_WEIGHT = 4.0
"""The total weight of the known stimuli in `invent`, where each generated example has weight 1."""
MIN_MEMBER_ROWS = 256
"""`learn_category` pads a smaller set of members to this many rows, with draws from its prior."""
_LATTICE_POINTS_PER_AXIS, _MAX_LATTICE_COLUMNS, _RANDOM_BACKGROUND_COUNT = 5, 3, 256
_CHAINS_PER_EXAMPLE = 256
"""`invent` keeps the first of these chains whose final state is not a previous example."""


def learn_category(
    examples: Any,
    category: Any,
    seed: int = 0,
    *,
    ranges: dict[str, tuple[float, float]] | None = None,
    n_background: int = BACKGROUND_COUNT,
    **settings: Any,
) -> BaseSubject:
    """Grow a subject on `examples` of a single category, with no contrast category.

    It learns to discriminate them from a background of uniformly random items with the same total
    weight. Its familiarity prior is fitted to the members only, so generated examples have their
    variance.

    Parameters
    ----------
    examples : DataFrame, or array-like of shape (rows, columns)
        The members, which are read as `Task.from_arrays` reads them.
    category : object
        Their category's name.
    seed : int, default 0
        The seed for the background and the subject.
    ranges : dict of str to (low, high), optional
        By column, the range that the background covers. By default, that of the members.
    n_background : int, default 1000
        The number of background items.
    **settings
        Keywords of `cogsim.grow`, including `learner`.

    Returns
    -------
    BaseSubject
        Its categories are "background" and `category`.

    Examples
    --------
    >>> members = np.random.default_rng(1).normal(0.7, 0.05, (40, 2))
    >>> subject = learn_category(members, "spot", ranges={"x1": (0, 1), "x2": (0, 1)})
    >>> subject.network.classify([[0.7, 0.7], [0.2, 0.4]]).tolist()
    ['spot', 'background']
    """
    n_background = validate_integer("n_background", n_background, 1, 1_000_000)
    _validate_new_category(category, (BACKGROUND,))
    space, members = _parse_member_rows(examples, ranges)
    task = build_one_class_task(space, members, category, seed, n_background)
    return grow(task, seed, **settings)


def add_category(
    subject: BaseSubject, examples: Any, category: Any, seed: int = 0, **settings: Any
) -> BaseSubject:
    """Train `subject` on one more category, together with its existing training rows.

    A network keeps its hidden units and output weights, gains an output, and resumes training. Any
    other learner is retrained on all the rows.

    Parameters
    ----------
    subject : BaseSubject
        The result of `cogsim.grow`. It is not modified.
    examples : DataFrame, or array-like of shape (rows, columns)
        The new category's members, in the user's units. They may lie outside the old ranges.
    category : object
        The new category's name.
    seed : int, default 0
        The seed for the further training.
    **settings
        Overrides of the subject's settings.

    Returns
    -------
    BaseSubject

    Examples
    --------
    >>> import cogsim
    >>> subject = cogsim.grow(cogsim.tasks.xor(), seed=1)
    >>> wiser = add_category(subject, [[1.5, 1.5], [1.6, 1.4]], "far")
    >>> wiser.network.classify([[1.5, 1.4], [0.2, 0.9]]).tolist()
    ['far', 'positive']
    """
    if not isinstance(subject, BaseSubject) or not subject.task.categories:
        raise CogsimError(f"expected a subject that has learnt categories, not {subject!r:.60}")
    old_task, network = subject.task, subject.network
    _validate_new_category(category, old_task.categories)
    members = old_task.space.to_numeric(examples)
    if not len(members):
        raise CogsimError("examples: there are no rows; pass at least one member of the category")
    names = (*old_task.categories, category)
    # Some output kinds range from 0, and not from -0.5.
    min_code = float(old_task.coding.vectors.min())
    coding = Coding(names, tuple(map(tuple, (np.eye(len(names)) + min_code).tolist())))
    answers = np.concatenate([old_task.answers, np.full(len(members), len(old_task.categories))])
    task = replace(
        old_task,
        inputs=np.concatenate([old_task.inputs, members]),
        targets=coding.vectors[answers],
        space=_extend_space_to_rows(old_task.space, members),
        coding=coding,
        rule=None,
        environment=None,
    )
    if isinstance(task, OneClassTask):
        task = replace(task, is_taught=np.append(task.is_taught, np.ones(len(members), bool)))
    start = _add_output_unit(network, task) if isinstance(network, Network) else None
    return grow(task, seed, learner=subject.settings, start=start, **settings)


def invent(
    known: Task | BaseSubject,
    n: int = 4,
    seed: int = 0,
    *,
    category: Any = "invented",
    generator: Sampler | None = None,
    **settings: Any,
) -> Examples:
    """Generate `n` distinct examples of a category that differs from those of `known`.

    Before each example, a new subject learns to discriminate the known items from a background and
    the previous examples. A short chain then starts at one of those examples, or at a random point
    for the first.

    Parameters
    ----------
    known : Task or BaseSubject
        The task whose items the new category should be unlike, or a subject that has learnt it.
    n : int, default 4
        The number of examples.
    seed : int, default 0
        The same seed gives the same examples.
    category : object, default "invented"
        The new category's name.
    generator : Sampler, optional
        By default `ShortChain()`.
    **settings
        Keywords of `cogsim.grow`. If `known` is a subject, its settings are the defaults.

    Returns
    -------
    Examples
        In order of generation.

    Examples
    --------
    >>> task = Task.from_arrays([[1, 1], [2, 1], [1, 2], [2, 2]], list("aabb"),
    ...                         ranges={"x1": (0, 8), "x2": (0, 8)})
    >>> bool((invent(task, n=4).x.max(axis=1) > 2).all())
    True
    """
    if isinstance(known, BaseSubject):
        explicit_settings = {
            key: value for key, value in known.settings.given.items() if key != "stop"
        }
        if "learner" not in settings:
            settings = {"learner": type(known.settings), **explicit_settings, **settings}
        known = known.task
    if not isinstance(known, Task):
        raise CogsimError(f"invent needs a task or a subject, not {known!r:.60}")
    generator = ShortChain() if generator is None else generator
    if not isinstance(generator, Sampler):
        raise CogsimError(f"generator must be one such as cogsim.Mala(), not {generator!r:.60}")
    _validate_new_category(category, known.categories)
    generated = np.empty((0, len(known.space)))
    for example_index in range(validate_integer("n", n, 1, 10_000)):
        task = build_invention_task(known.space, known.inputs, generated)
        network = grow(task, derive_seed(seed, "learning", example_index), **settings).network
        starts = (
            build_rng(seed, "starts", example_index).choice(generated, _CHAINS_PER_EXAMPLE)
            if example_index
            else None
        )
        state_count = 1 + (CONTINUED_CHAIN_LENGTH if example_index else INITIAL_CHAIN_LENGTH)
        chains = generator.sample(
            network,
            "new",
            state_count,
            _CHAINS_PER_EXAMPLE,
            derive_seed(seed, "chains", example_index),
            starts,
        )
        generated = np.vstack(
            [generated, _find_first_novel_example(chains.x[:, -1], generated, known.space)]
        )
    return Examples(generated, category, known.space, (*known.categories, category))


def _build_background_task(
    space: InputSpace, members: np.ndarray, category: Any, background: np.ndarray
) -> Task:
    """Return `members` against a `background` that has the same total weight."""
    weights = np.repeat([1.0, len(background) / len(members)], [len(background), len(members)])
    return _build_two_category_task(space, (BACKGROUND, category), background, members, weights)


def build_invention_task(
    space: InputSpace, known_stimuli: np.ndarray, generated_examples: np.ndarray
) -> Task:
    """Return a task of `known_stimuli` ("known") against examples and a background ("new").

    Both arrays have shape (rows, columns), in the user's units. The background has the total weight
    of one example, so the "new" category is not empty before the first. It is a lattice with five
    values per axis, or 256 random items if there are more than three columns.
    """
    background = _build_uniform_background(space)
    weights = np.repeat(
        [KNOWN_WEIGHT / max(len(known_stimuli), 1), 1, 1 / len(background)],
        [len(known_stimuli), len(generated_examples), len(background)],
    )
    return _build_two_category_task(
        space,
        ("known", "new"),
        known_stimuli,
        np.concatenate([generated_examples, background]),
        weights,
    )


@lru_cache(maxsize=8)
def center_input_space(space: InputSpace) -> InputSpace:
    """Return `space` with each column's encoding scaled to the range -1 to 1."""
    return InputSpace(
        tuple(
            replace(
                column,
                shift=(column.low + column.high) / 2,
                scale=(column.high - column.low) / 2 or 1.0,
            )
            for column in space.columns
        )
    )


def build_one_class_task(
    space: InputSpace,
    members: np.ndarray,
    category: Any,
    seed: int,
    background_count: int = BACKGROUND_COUNT,
) -> OneClassTask:
    """Return the task of `learn_category`: `members` against a background, with their own prior.

    The members are padded with draws from that prior. Without padding, a learner memorises a few
    members among many background rows, and then rejects new members.
    """
    uniform = build_rng(seed, BACKGROUND).random((background_count, len(space)))
    background, rng = from_unit_box(space, uniform), build_rng(seed, "members")
    task = _build_background_task(space, members, category, background)
    is_member = task.answers == 1
    prior = _mark_training_rows(task, is_member).prior
    draws = sample_stimuli(task.space, prior, max(MIN_MEMBER_ROWS - len(members), 0), rng)
    padded = _build_background_task(space, np.vstack([members, draws]), category, background)
    padded = _mark_training_rows(padded, np.append(is_member, np.zeros(len(draws), bool)))
    vars(padded)["prior"] = prior  # The training rows are the same, so fill the cached property.
    return padded


def _mark_training_rows(task: Task, training_mask: np.ndarray) -> OneClassTask:
    arguments = {field.name: getattr(task, field.name) for field in fields(task)}
    arguments.update(familiar=True, is_taught=training_mask)
    return OneClassTask(**arguments)


def _build_two_category_task(
    space: InputSpace,
    category_names: tuple[Any, Any],
    non_members: np.ndarray,
    members: np.ndarray,
    row_weights: np.ndarray,
) -> Task:
    """Return a weighted task that stops by "cessation", since its categories overlap."""
    coding = Coding.of(category_names)
    return Task(
        str(category_names[1]),
        np.concatenate([non_members, members]),
        coding.vectors[np.repeat([0, 1], [len(non_members), len(members)])],
        center_input_space(space),
        coding,
        learner={"stop": "cessation"},
        environment=partial(_get_constant_exposure, row_weights),
    )


def _get_constant_exposure(
    row_weights: np.ndarray, task: Task, rng: np.random.Generator
) -> np.ndarray:
    return row_weights


def _build_uniform_background(space: InputSpace) -> np.ndarray:
    if len(space) > _MAX_LATTICE_COLUMNS:
        return from_unit_box(
            space, build_rng(0, BACKGROUND).random((_RANDOM_BACKGROUND_COUNT, len(space)))
        )
    lattice = np.indices((_LATTICE_POINTS_PER_AXIS,) * len(space)).reshape(len(space), -1).T
    return from_unit_box(space, lattice / (_LATTICE_POINTS_PER_AXIS - 1))


def _parse_member_rows(examples: Any, ranges: Any) -> tuple[InputSpace, np.ndarray]:
    """Parse `examples` by duplicating them under two labels, since a task needs two categories."""
    import pandas as pd

    if isinstance(examples, pd.DataFrame):
        duplicated: Any = pd.concat([examples, examples], ignore_index=True)
    elif isinstance(examples, list | tuple | np.ndarray):
        duplicated = [*examples, *examples]
    else:
        raise CogsimError(f"examples: expected a DataFrame or rows, not {examples!r:.60}")
    task = Task.from_arrays(duplicated, np.repeat([0, 1], len(examples)), ranges=ranges)
    members = task.inputs[task.answers == 0]
    # Every value repeats in the doubled table, so `values` must be determined from the single one.
    columns = (
        replace(
            column,
            values=column.values and infer_discrete_values(*np.unique(cells, return_counts=True)),
        )
        for column, cells in zip(task.space.columns, members.T, strict=True)
    )
    return InputSpace(tuple(columns)), members


def _validate_new_category(category: Any, existing_categories: tuple[Any, ...]) -> None:
    if str(category) in map(str, existing_categories):
        raise CogsimError(f"category {category!r} exists already; choose another name")


def _extend_space_to_rows(space: InputSpace, rows: np.ndarray) -> InputSpace:
    """Return `space` with its bounds extended to cover `rows`, and its scaling unchanged."""
    columns = []
    for column, values in zip(space.columns, rows.T, strict=True):
        is_integer = column.whole and bool((np.rint(values) == values).all())
        discrete_values = tuple(np.union1d(column.values, values).tolist()) if column.values else ()
        low, high = min(column.low, float(values.min())), max(column.high, float(values.max()))
        columns.append(
            replace(column, low=low, high=high, whole=is_integer, values=discrete_values)
        )
    return InputSpace(tuple(columns))


def _add_output_unit(network: Network, task: Task) -> Network:
    hidden_count, codes = len(network.recruits), network.coding.vectors
    output_weights = network.weights[hidden_count:]
    if len(output_weights) == 1:  # Two categories shared this output, and now each gets its own.
        output_weights = np.sign(codes - codes.mean()) * output_weights
    weights = np.concatenate(
        [network.weights[:hidden_count], output_weights, np.zeros_like(output_weights[:1])]
    )
    kinds = np.concatenate(
        [network.kinds[:hidden_count], np.full(len(output_weights) + 1, network.kinds[-1])]
    )
    return replace(network, space=task.space, coding=task.coding, weights=weights, kinds=kinds)


def _find_first_novel_example(
    final_states: np.ndarray, previous_examples: np.ndarray, space: InputSpace
) -> np.ndarray:
    # A chain that never moves comes back with float32's rounding of its start.
    match_mask = np.abs(final_states[:, None] - previous_examples) <= 1e-5 * (
        space.high - space.low
    )
    novel_mask = ~match_mask.all(axis=2).any(axis=1)
    if not novel_mask.any():
        raise CogsimError(
            f"the generator found no new example after the first {len(previous_examples)}; reduce "
            "n, or the generator's beta"
        )
    return final_states[novel_mask.argmax()]
