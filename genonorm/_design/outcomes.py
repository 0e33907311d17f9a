"""What a comparison is about. An outcome describes itself, so that nothing else asks what kind it is."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, ClassVar

_CODES = ("true", "false", "0", "1", "-1", "yes", "no")


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """A signed difference that a formula's contrast asks for, such as an interaction."""

    name: str  # short, as in "B vs A"
    column: str = ""  # of obs, by which samples are drawn; empty if there is none

    kind: ClassVar[str] = "difference"
    effect: ClassVar[str] = "log2fc"  # the gene table's column
    is_signed: ClassVar[bool] = True
    is_fold_change: ClassVar[bool] = True

    @property
    def subject(self) -> str:
        """What genes are said to be associated with."""
        return self.name

    @property
    def effect_name(self) -> str:
        return "log2 fold change"

    def direction(self, up: bool) -> str:
        """Follows the name of a gene or a pathway."""
        return "higher" if up else "lower"

    def in_words(self, effect: float) -> str:
        return f"{fold(effect)}-fold {'higher' if effect > 0 else 'lower'}"

    def as_record(self) -> dict[str, str]:
        return {"kind": self.kind} | asdict(self)


@dataclass(frozen=True, kw_only=True)
class TwoClasses(Outcome):
    positive: str
    negative: str

    kind = "two classes"

    @classmethod
    def of(cls, column: str, positive: str, negative: str, within: str = "") -> "TwoClasses":
        name = f"{positive} vs {negative}" + (f" in {within}" if within else "")
        return cls(name=name, column=column, positive=positive, negative=negative)

    @property
    def subject(self) -> str:
        return self.column or self.name

    @property
    def class_names(self) -> tuple[str, str]:
        """The controls' and the cases', with the column where "True" or "1" would say nothing."""
        is_coded = self.positive.casefold() in _CODES or self.positive.isdigit()
        prefix = f"{self.column} = " if is_coded else ""
        return prefix + self.negative, prefix + self.positive

    def direction(self, up: bool) -> str:
        if self.positive.casefold() in ("true", "yes"):
            return f"{super().direction(up)} with {self.column.replace('_', ' ')}"
        return f"{super().direction(up)} in {self.class_names[1]}"


@dataclass(frozen=True, kw_only=True)
class AnyDifference(Outcome):
    """Several differences tested at once, which have no one direction or size."""

    kind = "any difference"
    is_signed = False
    is_fold_change = False

    @property
    def subject(self) -> str:
        return self.column or self.name


@dataclass(frozen=True, kw_only=True)
class Number(Outcome):
    kind = "number"
    is_fold_change = False

    @property
    def effect_name(self) -> str:
        return f"log2 change per unit of {self.name}"

    def direction(self, up: bool) -> str:
        return f"{'rises' if up else 'falls'} with {self.name}"

    def in_words(self, effect: float) -> str:
        return f"{effect:+.2g} log2 per unit"


@dataclass(frozen=True, kw_only=True)
class Survival(Outcome):
    time: str
    event: str
    event_value: str  # how the column `event` says that it happened

    kind = "survival"
    effect = "log2hr"
    is_fold_change = False

    @property
    def effect_name(self) -> str:
        return "log2 hazard ratio per doubling"

    def direction(self, up: bool) -> str:
        return f"higher with {'shorter' if up else 'longer'} survival"

    def in_words(self, effect: float) -> str:
        return f"hazard ratio {2 ** min(effect, 60):.3g} per doubling"


_KINDS = {each.kind: each for each in (Outcome, TwoClasses, AnyDifference, Number, Survival)}


def outcome_from(stored: Mapping[str, Any]) -> Outcome:
    return _KINDS[stored["kind"]](**{name: str(value) for name, value in stored.items() if name != "kind"})


def fold(log2: float) -> str:
    times = 2 ** min(abs(log2), 60)
    return f"{times:,.0f}" if times >= 10 else f"{times:.1f}" if times >= 1.2 else f"{times:.2f}"
