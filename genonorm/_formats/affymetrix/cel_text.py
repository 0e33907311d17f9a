"""The table of a text CEL file. It is compiled, since parsing it is most of the work for such a study."""

import numpy as np

from ..._support.compilation import compiled

_TAB, _LINE_FEED, _RETURN, _SPACE, _PLUS, _MINUS, _POINT, _ZERO, _NINE, _UPPER_E, _LOWER_E = b"\t\n\r +-.09Ee"
_POWERS_OF_TEN = 10.0 ** np.arange(309)
_FIELDS = 5  # X, Y, MEAN, STDV, NPIXELS


@compiled
def read_cells(text: np.ndarray, at: int, columns: int, rows: int, out: np.ndarray) -> tuple[int, int]:
    """Fill `out`, which starts as NaN. Return the cells read and where reading stopped.

    It stops early, at the start of the line, for a cell that is malformed, off the grid or repeated.
    """
    for count in range(len(out)):
        while _byte(text, at) <= _SPACE and at < len(text):
            at += 1
        line = at
        x, at = _whole_number(text, at, 0.0)
        y_starts = _past_blanks(text, at)
        y, at = _whole_number(text, y_starts, 0.0)
        mean_starts = _past_blanks(text, at)
        if not (line < y_starts < at < mean_starts and x < columns and y < rows):
            return count, line
        mean, at = _decimal(text, mean_starts)
        cell = int(x) + columns * int(y)
        if at == mean_starts or _byte(text, at) > _SPACE or not np.isnan(out[cell]):
            return count, line
        out[cell] = mean

        fields = 3
        while _byte(text, at) != _LINE_FEED and _byte(text, at) != _RETURN:
            at += 1
            fields += int((_byte(text, at - 1) <= _SPACE) & (_byte(text, at) > _SPACE))
        if fields != _FIELDS:
            return count, line
    return len(out), at


@compiled
def _byte(text: np.ndarray, at: int) -> np.int64:
    """The end of the file reads as the end of a line."""
    return np.int64(text[np.uint64(at)] if at < len(text) else _LINE_FEED)


@compiled
def _past_blanks(text: np.ndarray, at: int) -> int:
    while _byte(text, at) == _SPACE or _byte(text, at) == _TAB:
        at += 1
    return at


@compiled
def _whole_number(text: np.ndarray, at: int, value: float) -> tuple[float, int]:
    """Append digits to `value`: a float, so that too many of them give infinity and do not wrap."""
    while _byte(text, at) >= _ZERO and _byte(text, at) <= _NINE:
        value = 10 * value + float(_byte(text, at) - _ZERO)
        at += 1
    return value, at


@compiled
def _decimal(text: np.ndarray, at: int) -> tuple[float, int]:
    start = at
    value, at = _whole_number(text, at, 0.0)
    if at == start:
        return value, at
    if _byte(text, at) == _POINT:
        point = at
        value, at = _whole_number(text, point + 1, value)
        value /= _POWERS_OF_TEN[min(at - point - 1, len(_POWERS_OF_TEN) - 1)]
    if _byte(text, at) == _LOWER_E or _byte(text, at) == _UPPER_E:
        sign = _byte(text, at + 1)
        exponent, at = _whole_number(text, at + 1 + (sign == _PLUS) + (sign == _MINUS), 0.0)
        value *= 10.0 ** (-exponent if sign == _MINUS else exponent)
    return value, at
