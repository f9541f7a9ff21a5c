"""Reading and writing of user-supplied tables.

`files` and `arrays` load the cells, `numerals` and `levels` parse them, `roles` distinguishes
features from identifiers, and `reading` runs these steps. `trials` uses them to read trial files.
"""

from cogsim.tables.table import TableWarning

__all__ = ["TableWarning"]
