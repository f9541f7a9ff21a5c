"""Reference implementations and expected values, for the tests and the benchmarks."""
