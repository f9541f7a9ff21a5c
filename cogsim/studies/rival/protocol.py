"""The dissociation study's battery, unchanged. The spec crosses it with the kinds of subject."""

from dataclasses import replace

from cogsim.studies.dissociation import protocol as dissociation

PROTOCOL = replace(dissociation.PROTOCOL, picture=None)
