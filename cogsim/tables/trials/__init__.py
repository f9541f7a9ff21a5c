"""Reading of the trial files that experiment software saves.

`reader.read_trial_table` runs three steps in order:

1. Load: `loading` and `stimuli` convert the files to one `RawTable`.
2. Parse: `columns`, `rows`, `participants`, `features` and `categories` apply the keywords in
   `options`, and produce a canonical `TrialTable`.
3. Validate: the modules whose names end in `_checks` test its internal consistency.

`summary` and `hints` then describe the result. If a file is ambiguous, the error suggests a keyword
for each interpretation.
"""
