"""A run's command, or its call in Python, with some options changed: what to type next."""

from collections.abc import Iterable

from .._store.runs import Options, Run
from .._support.errors import as_flag, as_keyword, shell_word

_OF_COLUMNS = ("label", "numeric", "batch", "covariates", "categorical", "sample_columns")
_REPEATED = (*_OF_COLUMNS, "positive", "negative", "contrast", "pathways", "exclude", "keep_rows")

Changes = Iterable[tuple[str, str | None]]  # None drops an option


def command(run: Run, changes: Changes = ()) -> str:
    """Empty if the changes would leave the strict test to correct for nothing."""
    options = _changed(run.options, changes)
    is_named = any(options.get(option, ["none"]) != ["none"] for option in ("batch", "covariates", "paired"))
    if "known_confounders_only" in options.keys() - run.options.keys() and not is_named:
        return ""
    if not run.from_shell:
        return f"gn.run({', '.join([repr(run.source) if run.source else 'adata', *_keywords(options)])})"
    flags = [
        as_flag(option, "none" if (option, value) == ("sex", "False") else value)
        for option, values in options.items()
        for value in values
    ]
    return " ".join(["genonorm run", shell_word(run.source), *flags, "--out NEW_FOLDER"])


def validation_command(run: Run, *, survival: bool) -> str:
    if run.from_shell:
        flags = "--time ITS_TIME --event ITS_EVENT" if survival else "--label ITS_COLUMN --positive ITS_CASES"
        return f"genonorm validate THIS_FOLDER OTHER_COHORT {flags}"
    keywords = "time=its_time, event=its_event" if survival else "its_column, positive=its_cases"
    return f"result.validate(other_cohort, {keywords})"


def _changed(options: Options, changes: Changes) -> Options:
    changed = dict(options)
    for option, value in changes:
        if value is None:
            changed.pop(option, None)
            continue
        if option == "paired":  # the pairs take the place of any other use of their column
            for other in ("batch", "covariates", "groups"):
                changed[other] = [
                    name for name in changed.get(other, []) if name.casefold() != value.casefold()
                ]
        earlier = changed.get(option, []) if option in _REPEATED else []
        earlier = [] if (option, earlier) == ("batch", ["none"]) else earlier
        changed[option] = list(dict.fromkeys([*earlier, value]))
    return {option: values for option, values in changed.items() if values}


def _keywords(options: Options) -> list[str]:
    def keyword(option: str, values: list[str]) -> str:
        if values == [str(...)]:  # a DataFrame
            return f"{option}=..."
        if len(values) > 1 or option in ("exclude", "sample_columns"):
            return f"{option}={values!r}"
        return as_keyword(option, values[0])

    return [keyword(option, values) for option, values in options.items()]
