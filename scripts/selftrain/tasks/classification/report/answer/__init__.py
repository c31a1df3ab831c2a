"""Whether unlabeled data helped a classifier, against its labeled-only baseline."""
