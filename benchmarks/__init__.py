"""Speed, memory and statistical benchmarks. Run `python -m benchmarks --help` in the checkout."""
