"""The parameters and the results of one run of chains."""

from typing import NamedTuple

import numpy as np

from cogsim.core.errors import CogsimError
from cogsim.core.model import DifferentiableModel
from cogsim.core.simd import LANE_COUNT, allocate_buffers, count_lane_blocks
from cogsim.generator.coordinates import ChainCoordinates

MAX_TRACE_ELEMENTS = 2**29
"""The maximum number of float32 elements that one call stores: 2 GB."""
MAX_START_ATTEMPTS = 20_000
"""The prior samples that one chain may draw to find a start that satisfies the constraints."""
MAX_TOTAL_START_DRAWS = 200_000
"""The same limit over all chains, while none of them has found a start."""


class ChainRecord(NamedTuple):
    """The results of a run. Each array's last axis is the chains, padded to a multiple of 16."""

    trace: np.ndarray
    """(stored states, encoded inputs, chains). With too few rows, the last holds the last state."""
    accepted_counts: np.ndarray
    log_likelihood: np.ndarray
    """The log likelihood of the last state."""


class ChainRun(NamedTuple):
    """A request for `chains_per_code` consecutive chains for each row of `codes`."""

    model: DifferentiableModel
    coordinates: ChainCoordinates
    codes: np.ndarray
    """(targets, outputs): Eq. 1's L."""
    chains_per_code: int
    state_count: int
    """The states in one chain, including the start."""
    keeps_all_states: bool
    """Whether to store every state, or only the last."""
    seed: int
    starts: np.ndarray | None = None
    """(chains, free inputs + 1): positions and components. By default, samples of the prior."""
    uses_common_randoms: bool = False
    """Whether other runs are likely to have this seed, as sham and lesioned trials do."""

    @property
    def chain_count(self) -> int:
        return len(self.codes) * self.chains_per_code

    def allocate_record(self) -> ChainRecord:
        lane_count = count_lane_blocks(self.chain_count) * LANE_COUNT
        input_count = self.model.space.width
        stored_state_count = self.state_count if self.keeps_all_states else 1
        if stored_state_count * input_count * lane_count > MAX_TRACE_ELEMENTS:
            raise CogsimError(
                f"{lane_count:,} chains x {stored_state_count:,} states x {input_count} inputs "
                f"exceeds the limit of {MAX_TRACE_ELEMENTS:,} elements for one call; "
                "ask for fewer chains or steps"
            )
        return ChainRecord(
            *allocate_buffers(
                (stored_state_count, input_count, lane_count), (lane_count,), (lane_count,)
            )
        )

    def decode_paths(self, record: ChainRecord) -> np.ndarray:
        """Return (chains, stored states, columns) in the task's units, as a view if possible."""
        paths = record.trace[..., : self.chain_count].transpose(2, 0, 1)
        region = self.coordinates.region
        return (
            paths if region.space.is_unscaled and region.is_unconstrained else region.decode(paths)
        )


def build_invalid_start_error(is_user_supplied: bool) -> CogsimError:
    """Build the error for start states that violate the constraints."""
    if is_user_supplied:
        return CogsimError("start: a row does not meet the constraints")
    return CogsimError(
        "the constraints leave the input space empty, or so nearly empty that thousands of draws "
        "from the prior do not meet them; if they leave only unfamiliar items, give prior='flat'"
    )
