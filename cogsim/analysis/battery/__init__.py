"""The analysis of a battery of lesions against sham, for any study that scores one."""
