"""Names with a fixed meaning in a run's tables. Workers import this without pyarrow."""

CASE_COLUMN = "_case"
"""The column that gives each stored row's case number."""

GROUP_COLUMN = "group"
"""The key column of a study of groups. Groups are independent samples of subjects."""

COLUMN_DESCRIPTIONS = {
    "task": "The task that the subject learnt.",
    "subject": "The subject's number. Within a task, one number has the same seeds in every cell.",
    "solved": "Whether the subject learnt its task to criterion.",
    "n_hidden": "The subject's hidden units.",
    "epochs": "The epochs that learning took.",
    "ending": "Why learning ended.",
    "held_out_accuracy": "Accuracy on stimuli of a table that were held out of training.",
    "stage": "The stage of development at which the subject was tested.",
    "lesion": "The lesion, or none for the sham condition.",
    "site": "Where the lesion lies: none, generator, pathway or learner.",
    "severity": "From 0, which is sham, to 1, which abolishes the function.",
    "seed": "The seed from which the subject grew.",
    "cause": "The error that the subject raised.",
}
"""The codebook's description of each column that is common to many studies."""


def is_valid_table_name(name: object) -> bool:
    """Return whether `name` is safe as a file name, and is not reserved by the export."""
    return (
        isinstance(name, str)
        and name.replace("-", "_").isidentifier()
        and name not in ("codebook", "failures")
    )


def format_group_parameter_column(spec_table: str, key: str) -> str:
    """Return the column name for a subject's severity or sampled setting, in a study of groups.

    `spec_table` is "lesions", "learner" or "generator", and `key` names the lesion or the setting.
    """
    prefix = "severity" if spec_table == "lesions" else spec_table
    return f"{prefix}_{key.replace('-', '_')}"
