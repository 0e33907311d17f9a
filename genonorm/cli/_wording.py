"""The library's remedies name Python calls. These are the same remedies for someone at a shell."""

import re

_REMEDIES = (
    (r"Pass label=, the obs column", "Pass --label, the column"),
    (r"with positive=\.", "with --positive."),
    (r"^positive=", "--positive "),
    (r"^obs has no ", "The samples have no "),
    (r"\bobs\[('.*?')\]", r"the column \1"),
    (r"\bvar\[('.*?')\]", r"the gene column \1"),
    (r"(?:^|(?<=as in ))platform=", "--platform "),
    (r"Pass annotate= (.*), or False\.", r"Pass --annotate with \1."),
    (r"with annotate= set", "with --annotate set"),
    (r"value of genes_in\b", "value of --genes-in"),
    (r"(?:read (?:it|what it has) with|pass the path to) genonorm\.io\.\w+", "give it as INPUT"),
    (r"^method=", "--methods "),
    (r"^methods is empty", "--methods is empty"),
    (r"\bcv=(\d+) folds", r"\1 folds"),
    (r"\b(Lower|Change) cv\.", r"\1 --cv."),
    (r", or call obs_names_make_unique\(\)", ", or rename them"),
    (r"Name a layer with layer=; there", "Copy one of the layers to X; there"),
    (
        r"Replace them with NaN; if they are logs of zero, .*",
        "Make them missing, or give the unlogged values.",
    ),
    (r"Run pp\.log2 first and pass layer='log2'.*", "If they are, run again with --scale linear."),
    (r"Normalise them as those were, with pp\.apply.*", "Check that they were measured as those were."),
    (r" Try a larger alpha( or gamma)?\.", ""),
    (r"as a kinship \(kind='group' or 'rbf'\)", "with --batch"),
    (r"A kinship with kind='group' can", "A run with --batch can"),
    (r"or pass kinship=None.*", "or pass --known-confounders-only with --covariate."),
    (
        r"Build the kinship from known confounders .*\(mask_var\)",
        "Name the known confounders with --batch or --covariate and add --known-confounders-only",
    ),
    (
        r"RMA needs raw probes, .*",
        "RMA needs raw probes, and these data have none. Give the CEL files as INPUT.",
    ),
    (r"with the model's layout, or fit again", "and give the run's layout with --layout"),
)


def in_command_line_terms(message: str) -> str:
    for pattern, replacement in _REMEDIES:
        message = re.sub(pattern, replacement, message)
    return message
