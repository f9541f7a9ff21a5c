"""Types that all packages use: tasks, input spaces, priors, interfaces, errors and seeds."""
