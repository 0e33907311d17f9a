"""Run the benchmarks and print each one's table."""

import argparse
import sys
from importlib import import_module

import pandas as pd

SPEED = ("peers.quantiles", "peers.suquan", "rma.run", "peers.selector", "peers.solvers", "read_geo.run")
GROUPS = {
    "speed": SPEED,
    "resources": ("resources.start_up", "resources.growth"),
    "dask": ("out_of_core.normalization", "out_of_core.genotypes"),
    "calibration": tuple(
        f"calibration.{name}" for name in ("simulation", "real_cohorts", "real_matrices", "permutation")
    ),
    "accuracy": tuple(
        f"accuracy.{name}" for name in ("suquan_simulation", "cifar", "default_suquan", "noise", "selection")
    ),
}


def main() -> None:
    known = [*GROUPS, *(name for group in GROUPS.values() for name in group)]
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument(
        "names", nargs="*", default=["speed"], help=f"default: speed. Any of: {', '.join(known)}"
    )
    chosen = parser.parse_args().names
    if unknown := [name for name in chosen if name not in GROUPS and name.count(".") != 1]:
        parser.error(f"unknown benchmark: {', '.join(unknown)}")
    for name in (name for choice in chosen for name in GROUPS.get(choice, [choice])):
        module, function = name.split(".")
        table = pd.DataFrame(getattr(import_module(f"benchmarks.{module}"), function)())
        print(f"\n== {name}\n{table.to_string(index=False, float_format='{:.4g}'.format, na_rep='')}")
        sys.stdout.flush()


if __name__ == "__main__":
    main()
