"""Run the benchmarks and print each one's table."""

import argparse
import sys
from importlib import import_module

import pandas as pd


def _in(module: str, *functions: str) -> tuple[str, ...]:
    return tuple(f"{module}.{function}" for function in functions)


GROUPS = {
    "speed": (
        *_in("normalization", "quantiles", "suquan", "large_suquan"),
        *_in("linear", "speed", "factors"),
        *_in("peers", "selector", "solvers"),
        *_in("large_cohorts", "wide", "genotypes", "tall"),
        *("posterior.speed", "pathways.speed", "transfer.speed", "quality.speed", "rma.run", "read_geo.run"),
    ),
    "resources": (*_in("resources", "start_up", "growth"), "linear.growth"),
    "whole_run": _in("whole_run", "large", "memory", "beside_r"),
    "hand_written": _in("hand_written", "routines", "side_by_side"),
    "dask": _in("out_of_core", "normalization", "gene_tests", "genotypes"),
    "calibration": (
        *_in("calibration", "simulation", "real_cohorts", "real_matrices", "permutation"),
        *_in("calibration", "designs", "designs_on_real_matrices", "paired_power", "false_warnings"),
    ),
    "accuracy": _in("accuracy", "suquan_simulation", "cifar", "default_suquan", "noise", "selection"),
    "comparisons": _in("comparisons", "limma", "fifteen", "unequal", "repeats"),
    "hidden_factors": _in("hidden_factors", "calibration", "unbalanced", "peers", "truth"),
    "posterior": _in("posterior", "exact", "real_matrices", "whole_hapmap", "calibration", "susie", "noise"),
    "transfer": (
        *_in("transfer", "signature", "as_saved", "selector", "glmnet"),
        *_in("transfer", "dropped_genes", "checks", "learned_for_transfer"),
    ),
    "pathways": _in("pathways", "null", "planted", "known"),
    "combine": _in("combine", "calibration", "one_cohort_alone", "speed"),
    "values": (*_in("forms", "table", "lossy", "real_matrices"), *_in("steady", "errors", "counts", "speed")),
    "defaults": ("defaults.null_runs", "one_list.against_differs"),
    "survival": _in("survival", "speed", "signature_speed", "permuted", "glmnet"),
    "quality": _in("quality", "untouched", "planted", "small_studies"),
}


def main() -> None:
    known = [*GROUPS, *(name for group in GROUPS.values() for name in group)]
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument(
        "names", nargs="*", default=["speed"], help=f"default: speed. Any of: {', '.join(known)}"
    )
    chosen = parser.parse_args().names
    if unknown := [name for name in chosen if name not in known]:
        parser.error(f"unknown benchmark: {', '.join(unknown)}")
    for name in (name for choice in chosen for name in GROUPS.get(choice, [choice])):
        module, function = name.split(".")
        table = pd.DataFrame(getattr(import_module(f"benchmarks.{module}"), function)())
        print(f"\n== {name}\n{table.to_string(index=False, float_format='{:.4g}'.format, na_rep='')}")
        sys.stdout.flush()


if __name__ == "__main__":
    main()
