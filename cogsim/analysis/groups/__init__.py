"""Between-subject comparisons: group differences, single cases and power."""
