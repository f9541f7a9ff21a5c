"""The report section that summarises how the table of trials was parsed."""

import pandas as pd

from cogsim.analysis.parts import Section, Table
from cogsim.analysis.words import format_number
from cogsim.store.results import Results

_MAX_UNFOLDED_ROWS = 12


def build_trial_summary_sections(results: Results) -> list[Section]:
    """Return a section for each trial summary that `results` stores."""
    sections = []
    for summary in results.table_notes.values():
        data = pd.DataFrame(summary["participants"]).astype({"accuracy": float})
        display_table = data.assign(accuracy=data["accuracy"].map(format_number, decimals=2))
        display_table = display_table.loc[:, data.fillna(0).astype(bool).any()].rename(
            columns=str.capitalize
        )
        caption = (
            "Each participant's trials of each kind, accuracy on choices with feedback, and "
            "categories."
        )
        table = Table("trials", caption, data, display_table, folded=len(data) > _MAX_UNFOLDED_ROWS)
        sections.append(Section("The trials as read", " ".join(summary["sentences"]), table))
    return sections
