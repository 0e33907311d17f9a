"""Finding the samples that are not independent: copies, lanes, technical replicates and a person's specimens."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, compress
from math import prod

import numpy as np
import pandas as pd

from .._numerics.quality import closeness
from .._numerics.quality.likeness import FEWEST_FOR_EXACT, FEWEST_GENES
from .._numerics.replicates import first_rows, joined, merge_rows
from .._support.columns import subject_of
from .._support.levels import group_codes, level_names
from .batches import MOST_CLASSES, combined_levels, indicators, is_named_like_a_batch, share_compared
from .sample_names import libraries_of, names_a_person, read_barcodes

_MOST_SAMPLES = 5_000  # whose distances are all measured
_FEWEST_SETS, _FEWEST_UNITS = 3, 6  # for closeness to be the study's pattern, and not a few conditions
_LONE, _LONE_AMONG_FEW, _FEW = 0.2, 0.1, 10  # the relative width of a set that is no part of a pattern
_CLOSE = 0.75  # the relative distance below which a person's samples are one specimen
_MOST_DOSES = 7  # a number with more values belongs to people, and is no condition
_FEWEST_PAIRS = 4
_CONDITION = re.compile("group|condition|treatment|time|timepoint|dose|minute|hour|day|week")
_BLOCK = re.compile(f"({_CONDITION.pattern}|block|line|site|tissue|strain)s?")
_PAIRED = 0.8  # the share of samples with a partner, from which the rest are too few to compare


@dataclass(frozen=True)
class Link:
    """One reason to hold that samples with the same code belong together."""

    kind: str  # "lanes" and "replicates" are one specimen; a "person" may have given several
    reason: str  # follows "since"
    codes: np.ndarray
    column: str = ""


@dataclass(frozen=True)
class Repeats:
    """Every array has an entry for each sample."""

    originals: np.ndarray  # the sample that it is a copy of, or itself
    links: list[Link]
    values: np.ndarray  # the log values that were judged

    @property
    def specimens(self) -> np.ndarray:
        return joined([self.originals, *(link.codes for link in self.links if link.kind != "person")])

    @property
    def people(self) -> np.ndarray:
        return joined([self.originals, *(link.codes for link in self.links)])


def split(*keys: np.ndarray) -> np.ndarray:
    """Codes from 0, in order of appearance, for the samples that share every key."""
    codes = np.zeros(len(keys[0]), np.int64)
    for key in keys:
        codes = pd.factorize(codes * len(codes) + pd.factorize(key)[0])[0]
    return codes


def representatives(codes: np.ndarray) -> np.ndarray:
    """The first row with each code."""
    return np.unique(codes, return_index=True)[1]


def has_repeats(codes: np.ndarray) -> bool:
    return len(np.unique(codes)) < len(codes)


def lie_within(codes: np.ndarray, levels: np.ndarray) -> bool:
    return len(set(split(codes, levels))) == len(set(codes))


def _joins(units: np.ndarray, codes: np.ndarray) -> bool:
    """Whether the codes put together some units that were apart."""
    return bool(joined([units, codes]).max() < units.max())


def are_pairs(people: np.ndarray, classes: np.ndarray) -> bool:
    """Whether nearly every sample can be compared with another of the same person."""
    known = classes != ""
    return len(set(people[known])) > 1 and share_compared(people[known], classes[known]) >= _PAIRED


def are_blocks(pairs: pd.Series) -> bool:
    """Whether these are cell lines, times or batches, within which the samples are the replicates, and no people."""
    is_named_so = bool(_BLOCK.fullmatch(subject_of(pairs.name))) or is_named_like_a_batch(pairs.name)
    return is_named_so or (pairs.nunique() < _FEWEST_PAIRS and not names_a_person(pairs.name))


def are_held_by_pairs(people: np.ndarray, pairs: pd.Series) -> bool:
    """Whether naming the pairs says all: each person lies within one, whose samples of one class count once."""
    return not are_blocks(pairs) and lie_within(people, level_names(pairs))


def condition_within(obs: pd.DataFrame, units: np.ndarray, values: np.ndarray) -> str | None:
    """A column, such as a treatment, by which most would-be repeats are separate specimens."""
    repeated = np.bincount(units) > 1
    for name, levels in _factors(obs) if repeated.any() and values.shape[1] >= FEWEST_GENES else ():
        is_split = pd.Series(levels).groupby(units).nunique()[repeated] > 1
        parts_most = is_split.mean() > 0.5 and all(levels)
        if parts_most and closeness.differ_within(values, units, indicators(levels)):
            return name
    return None


def _factors(obs: pd.DataFrame) -> Iterator[tuple[str, np.ndarray]]:
    """The columns that may hold conditions, with their levels."""
    for name, values in obs.items():
        is_other = names_a_person(name) or is_named_like_a_batch(name) or subject_of(name).startswith("rep")
        if not is_other and 1 < len(set(levels := level_names(values))) <= min(MOST_CLASSES, len(obs) / 2):
            yield str(name), levels


class Search:
    """`values` are some genes on a log scale, and `counts` the same as reads."""

    def __init__(
        self, obs: pd.DataFrame, outcome: pd.DataFrame, values: np.ndarray, counts: np.ndarray | None
    ) -> None:
        self.obs, self.counts = obs.drop(columns=list(outcome), errors="ignore"), counts
        self.classes = combined_levels(outcome)
        self.values = closeness.without_blanks(values)
        is_number = any(column.dtype.kind in "iuf" for _, column in outcome.items())
        self.has_conditions = not is_number or len(set(self.classes)) <= _MOST_DOSES
        self._sets: dict[int, tuple[list[closeness.CloseSet], np.ndarray]] = {}
        self.is_measured = 1 < len(obs) <= _MOST_SAMPLES and self.values.shape[1] >= FEWEST_GENES

    @cached_property
    def apart(self) -> np.ndarray:
        return closeness.distances(self.values)

    def repeats(self, declared: Link | None = None, paired: str | None = None) -> Repeats:
        """What the user has `declared` leaves only copies to be found."""
        found = Repeats(self._originals(), [declared] if declared else [], self.values)
        if declared:
            return found
        for look in (self._lanes, self._vials, self._close_values, self._close_values):
            if (link := look(found.specimens)) and _joins(found.specimens, link.codes):
                found.links.append(link)
        units = found.specimens
        found.links.extend(self._within_pairs(units, paired) if paired else self._people(units))
        return found

    def _originals(self) -> np.ndarray:
        """Copies with two outcomes are left for the quality check to name: nothing says which is right."""
        rows = np.arange(len(self.obs))
        if not 1 < len(rows) <= _MOST_SAMPLES or self.values.shape[1] < FEWEST_FOR_EXACT:
            return rows
        has_copies = closeness.may_have_copies(self.values) and self.apart.min() < closeness.EXACT
        return first_rows(split(closeness.copies(self.apart), self.classes)) if has_copies else rows

    def _lanes(self, units: np.ndarray) -> Link | None:
        codes = group_codes(libraries_of(self.obs.index))
        if not has_repeats(codes):
            return None
        sets = [np.flatnonzero(codes == code) for code in np.flatnonzero(np.bincount(codes) > 1)]
        counted = np.mean([self._is_one_library(members) for members in sets]) > 0.5
        if counted or (self._leaves_replication(codes) and self._are_alike(codes, units)):
            return Link("lanes", "their names differ only in a lane or a technical repeat", codes)
        return None

    def _vials(self, units: np.ndarray) -> Link:
        codes = group_codes(np.add(*read_barcodes(self.obs.index)))
        return Link("replicates", "their barcodes name one tissue of one patient", codes)

    def _close_values(self, units: np.ndarray) -> Link | None:
        """Sets of one class that are far closer than the study's specimens are."""
        sets, widths = self._sets_within_classes(units)
        if not sets:
            return None
        tight, is_pattern = widths < closeness.TIGHT, _cover_the_study(sets, units)
        chosen = widths < (_LONE if units.max() + 1 >= _FEW else _LONE_AMONG_FEW)
        link = ("replicates", "their values are far closer than those of separate specimens")
        if self.counts is not None:  # where any noise beyond that of counting may be biological
            counted = [self._is_one_library(np.flatnonzero(np.isin(units, each.members))) for each in sets]
            if (lanes := counted & (tight | is_pattern)).any():
                chosen, link = lanes, ("lanes", "their counts differ only as reads from one library do")
        elif tight.sum() >= _FEWEST_SETS:
            usual = tight | (widths < 1.5 * np.median(widths[tight]))
            chosen = usual if _codes_of(sets, usual, units).max() + 1 >= _FEWEST_UNITS else chosen
        codes = _codes_of(sets, chosen, units)
        return Link(*link, codes) if chosen.any() and not self._are_conditions(codes) else None

    def _close_groups(self, units: np.ndarray) -> list[Link]:
        """Sets that may not be one specimen, but into which the whole study falls."""
        sets, _ = self._sets_within_classes(units)
        codes = _codes_of(sets, np.ones(len(sets), bool), units)
        if not _cover_the_study(sets, units) or self._are_conditions(codes):
            return []
        return [Link("person", "their values are much closer than those of the other samples", codes)]

    def _sets_within_classes(self, units: np.ndarray) -> tuple[list[closeness.CloseSet], np.ndarray]:
        """A set that is a whole class holds the biological replicates of a condition."""
        sets, widths = self._close_sets(units)
        classes = self.classes[representatives(units)]
        sizes = Counter(classes if self.has_conditions else ())
        inside = [
            len(set(own)) == 1 and sizes[own[0]] != len(own) for own in (classes[s.members] for s in sets)
        ]
        return list(compress(sets, inside)), widths.compress(inside)

    def _within_pairs(self, units: np.ndarray, paired: str) -> list[Link]:
        if paired not in self.obs or are_blocks(self.obs[paired]):
            return []
        cells = split(group_codes(level_names(self.obs[paired])), self.classes)
        reason = f"they share their {paired!r} and their class"
        return [Link("replicates", reason, cells)] if _joins(units, cells) else []

    def _people(self, units: np.ndarray) -> list[Link]:
        patients = group_codes(read_barcodes(self.obs.index)[0])
        if _joins(units, patients):
            return [Link("person", "their barcodes name one patient", patients)]
        for name in filter(names_a_person, self.obs):
            codes = group_codes(level_names(self.obs[name]))
            if _joins(units, codes) and self._leaves_replication(codes) and self._are_alike(codes, units):
                reason = f"they share their {name!r}, and their values bear that out"
                person, cells = Link("person", reason, codes, str(name)), split(codes, self.classes)
                return [Link("replicates", reason, cells)] * self._are_close(cells, units) + [person]
        return self._close_groups(units) or self._close_pairs(units)

    def _close_pairs(self, units: np.ndarray) -> list[Link]:
        """Tight sets with one specimen of each class. Those with several of a class are tissues or cell lines."""
        sets, widths = self._close_sets(units)
        classes = self.classes[representatives(units)]
        mixed = np.array([len(set(classes[each.members])) == len(each.members) for each in sets], bool)
        codes = _codes_of(sets, mixed, units)
        if (mixed & (widths < closeness.TIGHT)).sum() < _FEWEST_SETS or not are_pairs(codes, self.classes):
            return []
        return [Link("person", "their values are far closer than those of the other samples", codes)]

    def _close_sets(self, units: np.ndarray) -> tuple[list[closeness.CloseSet], np.ndarray]:
        if not self.is_measured or units.max() < 2:
            return [], np.empty(0)
        if (count := units.max()) not in self._sets:  # units only ever join, so their number tells them apart
            sets = closeness.close_sets(apart := self._between(units))
            self._sets[count] = sets, closeness.relative_widths(sets, apart) if sets else np.empty(0)
        return self._sets[count]

    def _between(self, units: np.ndarray) -> np.ndarray:
        """By one sample of each, since a mean has less noise, and would lie closer to everything."""
        firsts = representatives(units)
        return self.apart[np.ix_(firsts, firsts)] if has_repeats(units) else self.apart

    def _is_one_library(self, rows: np.ndarray) -> bool:
        counts = self.counts if self.is_measured else None
        return counts is not None and closeness.differ_by_counting_alone(counts[rows])

    def _are_alike(self, codes: np.ndarray, units: np.ndarray) -> bool:
        firsts = representatives(units)
        if self.values.shape[1] < FEWEST_GENES or (known := self.classes[firsts] != "").sum() < 4:
            return False
        codes, classes = joined([units, codes])[firsts], pd.factorize(self.classes)[0][firsts]
        return closeness.are_alike(merge_rows(self.values, units)[known], codes[known], classes[known])

    def _are_close(self, codes: np.ndarray, units: np.ndarray) -> bool:
        codes = joined([units, codes])[representatives(units)]
        can_tell = self.is_measured and has_repeats(codes)
        return can_tell and bool(closeness.closeness(self._between(units), codes) < _CLOSE)

    def _leaves_replication(self, codes: np.ndarray) -> bool:
        """A column that makes a whole class one unit names a cell line or a condition."""
        units = pd.Series(codes).groupby(self.classes).nunique().drop("", errors="ignore")
        return bool(len(set(codes)) > 2 and (not self.has_conditions or (units > 1).mean() > 0.5))

    def _are_conditions(self, codes: np.ndarray) -> bool:
        """Whether the sets are the cells of a factorial design, whose biological replicates may be as close."""
        count = codes.max() + 1
        factors = []
        for name, levels in _factors(self.obs):
            if lie_within(codes, levels):
                if _CONDITION.fullmatch(subject_of(name)) and len(set(levels)) == count:
                    return True
                factors.append(levels)
        for chosen in (*combinations(factors, 1), *combinations(factors, 2)):
            crossed = [self.classes, *chosen]
            if split(*crossed).max() + 1 >= 0.8 * max(count, prod(len(set(levels)) for levels in crossed)):
                return True
        return False


def _cover_the_study(sets: list[closeness.CloseSet], units: np.ndarray) -> bool:
    return len(sets) >= _FEWEST_UNITS and sum(len(each.members) for each in sets) >= 0.7 * len(set(units))


def _codes_of(sets: list[closeness.CloseSet], chosen: np.ndarray, units: np.ndarray) -> np.ndarray:
    codes = np.arange(units.max() + 1)
    for number in np.flatnonzero(chosen):
        codes[sets[number].members] = sets[number].members[0]
    return np.asarray(pd.factorize(codes[units])[0])
