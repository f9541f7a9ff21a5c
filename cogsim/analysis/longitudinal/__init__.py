"""Components common to the reports of longitudinal studies."""
