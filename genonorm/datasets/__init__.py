"""Published cohorts and simulations, each with its label named in ``uns["label"]``."""

__all__: list[str] = []
