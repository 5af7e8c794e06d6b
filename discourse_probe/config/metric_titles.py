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
    "antecedent_accuracy": "antecedent accuracy",
    "conll_f1": "CoNLL F1",
    "muc_f1": "MUC F1",
    "b_cubed_f1": "B-cubed F1",
    "ceaf_e_f1": "CEAF-e F1",
    "uas": "UAS",
    "las": "LAS",
    "link_f1": "link F1",
    "labelled_link_f1": "labelled link F1",
    "link_precision": "link precision",
    "link_recall": "link recall",
}


def metric_title(metric: str) -> str:
    return METRIC_TITLES.get(metric, metric)
