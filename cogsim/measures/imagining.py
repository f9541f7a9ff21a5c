"""Measures of a subject's generated examples."""

import numpy as np

from cogsim.measures.performance import Performance
from cogsim.measures.registry import register


@register("validity", "imagining", "Validity")
def compute_validity(performance: Performance) -> np.ndarray:
    """The share of examples in the asked category, by the true rule or an independent judge."""
    return performance.valid.mean(axis=(1, 2))


@register("validity_intact", "imagining", "Validity by the intact subject")
def compute_intact_validity(performance: Performance) -> np.ndarray:
    """The share of examples that the subject before its lesion would put in the asked category."""
    examples = performance.examples
    evidence = performance.exam.intact.recognise(examples.reshape(-1, examples.shape[-1]))
    return (evidence.argmax(axis=1).reshape(examples.shape[:-1]) == performance.asked).mean(
        axis=(1, 2)
    )


@register("coverage", "imagining", "Coverage")
def compute_coverage(performance: Performance) -> np.ndarray:
    """The share of a category's trained items that are the nearest item to some valid example.

    Where a category has more items than there are trials, the share is of the trials.
    """
    answers, indices = performance.exam.old.answers, performance.neighbours[0]
    hit_mask = performance.valid & (answers[indices] == performance.asked)
    covered_mask = np.zeros((len(indices), len(answers) + 1), bool)
    covered_mask[np.arange(len(indices))[:, None, None], np.where(hit_mask, indices, -1)] = True
    category_masks = [answers == index for index in np.unique(answers)]
    return np.mean(
        [
            covered_mask[:, :-1][:, mask].sum(axis=1) / min(mask.sum(), indices.shape[-1])
            for mask in category_masks
        ],
        axis=0,
    )


@register("diversity", "imagining", "Diversity")
def compute_diversity(performance: Performance) -> np.ndarray:
    """How far apart a category's examples lie, as a share (up to 1) of its items' spread."""
    by_input = np.ascontiguousarray(np.moveaxis(performance.encoded, -1, 0))
    return _normalize_by_item_spread(
        2 * by_input.var(axis=-1, dtype=float).sum(axis=0).mean(axis=1), performance
    )


@register("exploration", "imagining", "Exploration")
def compute_exploration(performance: Performance) -> np.ndarray:
    """How far a trial travels in its second half, as a share (up to 1) of the items' spread."""
    midpoints = performance.task.space.encode(
        np.stack([path[:, :, path.shape[2] // 2] for path in performance.paths])
    )
    squares = np.square(performance.encoded - midpoints, dtype=float).reshape(len(midpoints), -1)
    displacements = _normalize_by_item_spread(
        squares.mean(axis=1) * midpoints.shape[-1], performance
    )
    return np.where([path.shape[2] > 2 for path in performance.paths], displacements, np.nan)


def _normalize_by_item_spread(
    mean_squared_distances: np.ndarray, performance: Performance
) -> np.ndarray:
    spread = performance.exam.spread
    return (
        np.minimum(np.sqrt(mean_squared_distances) / spread, 1)
        if spread
        else mean_squared_distances * np.nan
    )


@register("novelty", "imagining", "Novelty")
def compute_novelty(performance: Performance) -> np.ndarray:
    """An example's distance to the nearest trained item, as a share (up to 1) of their spacing."""
    return np.minimum(performance.neighbours[1] / performance.exam.spacing, 1).mean(axis=(1, 2))


@register("coherence", "imagining", "Coherence", tables_only=True)
def compute_coherence(performance: Performance) -> np.ndarray:
    """The share of examples whose features go together as those of 95% of real stimuli do.

    Such an example is as near to some trained item, of any category, as those stimuli are to their
    nearest neighbours. One that joins parts of different stimuli lies far from all of them.
    """
    max_distance = np.quantile(performance.exam.gaps, 0.95, method="higher")
    return (performance.neighbours[1] <= max_distance * (1 + 1e-5)).mean(axis=(1, 2))


@register("steps_to_valid", "imagining", "Steps to a valid example", higher_is_better=False)
def compute_steps_to_valid(performance: Performance) -> np.ndarray:
    """Steps before a trial reaches a valid item. One that never does counts its full length."""
    scores = np.full(len(performance.paths), np.nan)
    chain_conditions = [index for index, path in enumerate(performance.paths) if path.shape[2] > 1]
    # Limit the conditions in a batch, so that their copy fits in the processor's cache.
    batch_size = max(1, 2**19 // max(path.size for path in performance.paths))
    for batch_start in range(0, len(chain_conditions), batch_size):
        batch_conditions = chain_conditions[batch_start : batch_start + batch_size]
        # Use the samplers' layout: (states, columns, conditions x categories x trials).
        paths = np.stack(
            [performance.paths[index].transpose(2, 3, 0, 1) for index in batch_conditions], axis=2
        )
        requested = np.broadcast_to(performance.asked, paths.shape[2:]).ravel()
        paths = paths.reshape(*paths.shape[:2], -1)
        last_step = len(paths) - 1
        steps = np.empty(len(requested))
        pending_trials = np.arange(len(requested))
        # Most trials succeed at once, so judge segments of doubling length for pending trials only.
        start = 0
        while len(pending_trials) and start < len(paths):
            segment = paths[start : 2 * start + 1].take(pending_trials, axis=2)
            valid_mask = (
                performance.exam.judge(segment.transpose(0, 2, 1)) == requested[pending_trials]
            )
            states = np.arange(start, start + len(valid_mask), dtype=np.int32)
            steps[pending_trials] = np.where(valid_mask, states[:, None], last_step).min(axis=0)
            pending_trials, start = pending_trials.compress(~valid_mask.any(axis=0)), 2 * start + 1
        scores[batch_conditions] = steps.reshape(len(batch_conditions), -1).mean(axis=1)
    return scores
