"""What a reader calls each metric."""

METRIC_TITLES = {
    "accuracy": "accuracy",
    "shuffle_accuracy": "true-order accuracy",
    "macro_f1": "macro F1",
    "spearman": "Spearman's rho",
    "pearson": "Pearson's r",
    "span_f1": "span F1",
    "full_f1": "Full F1",
    "nuclearity_f1": "Nuclearity F1",
    "relation_f1": "Relation F1",
    "boundary_f1": "boundary F1",
    "boundary_precision": "boundary precision",
    "boundary_recall": "boundary recall",
}


def metric_title(metric: str) -> str:
    return METRIC_TITLES.get(metric, metric)
