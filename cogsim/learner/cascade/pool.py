"""The candidate pool: single units, siblings (SDCC) and source networks (KBCC)."""

from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from cogsim.core.errors import CogsimError
from cogsim.core.simd import LANE_COUNT, allocate_buffers
from cogsim.core.space import InputSpace
from cogsim.learner.cascade.candidates import CandidateRows, SourceNetworkStack
from cogsim.learner.cascade.settings import CascadeSettings
from cogsim.learner.network import Network
from cogsim.learner.products import CHUNK_BLOCK_COUNT, TILE_ROW_COUNT
from cogsim.learner.quickprop import MAX_WEIGHT, QuickpropConnections, randomize_weights
from cogsim.learner.units import LINEAR, UNITS, UnitKind

CANDIDATES_PER_SOURCE = 4
"""Two candidates start with identity input weights, and the rest with random ones.

The first is not trained, since a small update can degrade a source that already fits.
"""
DESCENDANT_SCORE_WEIGHT = 0.8
"""SDCC's factor on the score of a candidate that adds a layer, after Baluja & Fahlman (1994)."""


class RecruitedUnits(NamedTuple):
    """The units of the best candidate, ready to install."""

    weights: np.ndarray
    """(units, existing senders + the candidate's internal senders)"""
    kinds: list[int]
    covariances: np.ndarray
    """(sending units, outputs). The sending units are the candidate's last units."""
    is_sibling: bool


class CandidatePool:
    """The candidates' rows and weights, in buffers that all candidate phases reuse."""

    def __init__(
        self, settings: CascadeSettings, space: InputSpace, output_count: int, max_sender_count: int
    ) -> None:
        self._sample_attention = partial(settings.candidate_attention, space)
        self.single_unit_count = settings.pool
        self.sibling_count = settings.pool // 2 if settings.variant == "sdcc" else 0
        self.source_copies = [
            source for source in settings.sources for _ in range(CANDIDATES_PER_SOURCE)
        ]
        self.identity_weights = [
            _compute_identity_weights(source, space) for source in settings.sources
        ]
        source_row_counts = tuple(
            max(space.width, source.coding.output_count) for source in self.source_copies
        )
        kinds, row_offsets = _compute_row_layout(settings.units, settings.pool, source_row_counts)
        row_count = int(row_offsets[-1]) + -int(row_offsets[-1]) % TILE_ROW_COUNT

        score_weights, *arrays = allocate_buffers(
            (row_count,),
            *[(output_count, row_count)] * 2,
            *[(CHUNK_BLOCK_COUNT, row_count, LANE_COUNT)] * 3,
            *[(max_sender_count, row_count)] * 5,
        )
        self.rows = CandidateRows(kinds, row_offsets, score_weights, *arrays[:5])
        self.connections = QuickpropConnections(*arrays[5:])
        self.sources = _stack_source_networks(self.source_copies) if self.source_copies else None
        self.connections.limits.fill(MAX_WEIGHT)
        score_weights[: self.single_unit_count] = 1
        self.kinds: list[int] = kinds.tolist()
        self.linear_rows = [row for row, kind in enumerate(self.kinds) if kind == LINEAR]
        for source, start_row in zip(
            self.source_copies, row_offsets[self.single_unit_count :], strict=False
        ):
            score_weights[start_row : start_row + source.coding.output_count] = (
                1 / source.coding.output_count
            )
            if source.kinds[-1] == LINEAR:
                self.linear_rows += range(start_row, start_row + space.width)

    def initialize_candidates(
        self,
        activity: np.ndarray,
        sender_count: int,
        disconnected_rows: list[int],
        top_layer_rows: list[int],
        seed: int,
        stage: int,
    ) -> None:
        """Randomise the candidates' weights, and set their connection limits.

        No candidate connects to `disconnected_rows`, and no sibling connects to `top_layer_rows`.
        """
        limits, attention = self.connections.limits, self._sample_attention(seed, stage)
        if self.sibling_count or self.linear_rows or attention:
            limits[:sender_count] = MAX_WEIGHT
        if self.linear_rows:
            # Bound a linear unit to a sigmoid's range, or magnitude alone would maximise its score.
            max_activity = np.abs(activity[:, :sender_count]).max(axis=(0, 2))
            limits[:sender_count, self.linear_rows] = (
                0.5 / sender_count / np.maximum(max_activity, 0.5)[:, None]
            )
        if disconnected_rows:
            limits[disconnected_rows] = 0
        if self.sibling_count:
            self.rows.score_weights[: self.single_unit_count] = 1
        if attention:
            attention_mask, self.rows.score_weights[: self.single_unit_count] = attention
            limits[1 : 1 + len(attention_mask), : self.single_unit_count] *= attention_mask
        if self.sibling_count and top_layer_rows:
            descendant_count = self.single_unit_count - self.sibling_count
            limits[top_layer_rows, descendant_count : self.single_unit_count] = 0
            self.rows.score_weights[:descendant_count] *= DESCENDANT_SCORE_WEIGHT
        randomize_weights(self.connections, sender_count, seed, stage)
        for index, identity in enumerate(self.identity_weights):
            first_unit_row, input_count = identity.shape
            first_candidate = self.single_unit_count + CANDIDATES_PER_SOURCE * index
            for start_row in self.rows.row_offsets[first_candidate : first_candidate + 2]:
                input_rows = slice(start_row, start_row + input_count)
                self.connections.weights[:sender_count, input_rows] = 0
                self.connections.weights[:first_unit_row, input_rows] = identity
                limits[:first_unit_row, input_rows] += np.abs(identity)

    def extract_candidate_units(self, candidate_index: int, sender_count: int) -> RecruitedUnits:
        rows = self.rows
        if candidate_index < self.single_unit_count:
            return RecruitedUnits(
                self.connections.weights[None, :sender_count, candidate_index],
                [self.kinds[candidate_index]],
                rows.covariances[None, :, candidate_index],
                candidate_index >= self.single_unit_count - self.sibling_count,
            )

        source = self.source_copies[candidate_index - self.single_unit_count]
        start_row = rows.row_offsets[candidate_index]
        input_count = source.space.width
        weights = np.zeros(
            (input_count + len(source.kinds), sender_count + source.weights.shape[1] - 1),
            np.float32,
        )
        weights[:input_count, :sender_count] = self.connections.weights[
            :sender_count, start_row : start_row + input_count
        ].T
        weights[input_count:, 0] = source.weights[:, 0]
        weights[input_count:, sender_count:] = source.weights[:, 1:]
        kinds = [LINEAR] * input_count + source.kinds.tolist()
        return RecruitedUnits(
            weights,
            kinds,
            rows.covariances[:, start_row : start_row + source.coding.output_count].T,
            False,
        )


@lru_cache(maxsize=64)
def _compute_row_layout(
    unit_kinds: tuple[UnitKind, ...], single_unit_count: int, source_row_counts: tuple[int, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the single units' kind indices, and each candidate's row offset."""
    kind_indices = [UNITS.index(kind) for kind in unit_kinds]
    kinds = np.resize(kind_indices, single_unit_count).astype(np.int32)
    return kinds, np.cumsum([0, *[1] * single_unit_count, *source_row_counts])


def _compute_identity_weights(source: Network, space: InputSpace) -> np.ndarray:
    """Return weights that convert inputs encoded by `space` to the encoding of `source`.

    The shape is (1 + inputs, source inputs), with the bias first.
    """
    if not np.array_equal(source.space.encoded_offsets, space.encoded_offsets):
        raise CogsimError(
            f"sources: a source has the wrong shape: it takes {source.space.width} inputs in "
            f"{len(source.space)} columns, and the task has {space.width} in {len(space)}"
        )
    widths = np.diff(space.encoded_offsets)
    gain = np.where(widths > 1, 1, space.scale / source.space.scale)
    bias = np.where(widths > 1, 0, (space.shift - source.space.shift) / source.space.scale)
    return np.vstack([np.repeat(bias, widths), np.diag(np.repeat(gain, widths))])


def _stack_source_networks(networks: list[Network]) -> SourceNetworkStack:
    sizes = np.array([source.weights.shape[::-1] for source in networks])
    (sender_count, unit_count), first_unit_row = sizes.max(axis=0), networks[0].first
    weights, activity, signals = allocate_buffers(
        (len(networks), unit_count, sender_count),
        *[(CHUNK_BLOCK_COUNT, first_unit_row + unit_count, LANE_COUNT)] * 2,
    )
    kinds = np.zeros((len(networks), unit_count), np.int32)
    for index, source in enumerate(networks):
        height, width = source.weights.shape
        weights[index, :height, :width], kinds[index, :height] = source.weights, source.kinds
    activity[:, 0] = 1
    return SourceNetworkStack(
        first_unit_row,
        weights,
        kinds,
        sizes,
        np.arange(len(networks)) % CANDIDATES_PER_SOURCE > 0,
        activity,
        signals,
    )
