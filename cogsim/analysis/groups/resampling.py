"""Bootstrap simulation of studies from the groups of an actual run."""

import numpy as np

from cogsim.analysis.stats.status import SampleStatistics


def resample_group_statistics(
    scores: np.ndarray, group_size: int, study_count: int, rng: np.random.Generator
) -> SampleStatistics:
    """Summarise bootstrap samples of `group_size` subjects, as (study_count, measures) arrays.

    `scores` is (subjects, measures), with NaN for a missing score. Entire rows are resampled.
    """
    finite_mask = np.isfinite(scores)
    scores = np.where(finite_mask, scores, 0)
    draw_counts = rng.multinomial(
        group_size, np.full(len(scores), 1 / len(scores)), study_count
    ).astype(float)
    score_counts = draw_counts @ finite_mask
    mean, mean_square = (
        draw_counts @ scores**power / np.maximum(score_counts, 1) for power in (1, 2)
    )
    # Treat a variance at the level of rounding error as zero.
    variance = np.where(mean_square - mean**2 > 1e-12 * mean_square, mean_square - mean**2, 0)
    return SampleStatistics(
        score_counts, mean, np.sqrt(variance * score_counts / np.maximum(score_counts - 1, 1))
    )
