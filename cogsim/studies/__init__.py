"""The built-in studies, each in a package that registers it.

A package registers its protocol and its report by import path, so both are imported lazily. A
worker then loads no plotting library, and the analysis of a stored run loads no kernel.
"""

from cogsim.studies import (  # noqa: F401
    balance_scale,
    category_learning,
    conservation,
    correlated_features,
    development,
    dissociation,
    fitting,
    groups,
    habituation,
    imagery,
    invention,
    made,
    onset,
    paper,
    probability_learning,
    replay,
    rival,
    seriation,
    spiking,
    transfer,
    transitivity,
)
