"""Cross-validation of any learner or judge: folds, and tests of held-out outputs."""
