"""A data frame as named columns of numbers or text, which can say where a bad cell is."""

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from qelm_qiskit.data.frames.numerals import as_text, decimal_marks, is_number, readings
from qelm_qiskit.data.frames.options import ID_HEADERS, find_name
from qelm_qiskit.support.checks import Array, check_type, describe

_TRUTH = {"true": "1", "false": "0"}
_SAMPLED_CELLS = 200


class Columns:
    """The columns of a frame, by position.

    A frame from a file has its row numbers as the index, and as `attrs` its `source`, the number
    of its `header_row`, and the `decimal_marks` that the file may be using.
    """

    def __init__(self, frame: pd.DataFrame, decimal: str | None) -> None:
        self.source = check_type("frame", frame, pd.DataFrame).attrs.get("source", "the frame")
        self._decimal, self._marks = decimal, set(frame.attrs.get("decimal_marks", ()))
        row = f" in row {frame.attrs['header_row']}" if "header_row" in frame.attrs else ""
        self.header = f"The header{row} of {self.source}"
        if frame.empty:
            raise ValueError(f"{self.source} must have rows below its header, got none.")
        if any(frame.index.names) or frame.index.dtype.kind not in "iu":
            names = [name or "" for name in frame.index.names]
            frame = frame.reset_index(names=names, allow_duplicates=True)
        self._frame, self.names = frame, [str(name).strip() for name in frame.columns]

    def __len__(self) -> int:
        return len(self._frame)

    def index(self, name: str) -> int:
        """Return the position of the one column with a name."""
        found = find_name(name, self.names)
        if len(found) != 1:
            raise ValueError(
                f"{self.source} must have one column {name!r}, got {len(found)} among "
                f"{describe(self.names)}."
            )
        return found[0]

    def place(self, row: int, column: int | None = None) -> str:
        """Name a row, or a cell, as the user sees it."""
        cell = "" if column is None else f", column {self.names[column]!r}"
        return f"Row {self._frame.index[row]}{cell} of {self.source}"

    def text(self, column: int, rows: slice = slice(None)) -> list[str]:
        """Return the cells of a column as text. A gap is empty."""
        cells = self._frame.iloc[rows, column]
        if pd.api.types.infer_dtype(plain := np.asarray(cells), skipna=False) == "string":
            return plain.tolist()
        filled = cells.astype(object).where(cells.notna(), "") if cells.hasnans else cells
        return [*map(str, filled.tolist())]

    def factorize(self, column: int) -> tuple[Array, list[str]]:
        """Return each row's index among the different cells of a column, and those cells."""
        codes, cells = pd.factorize(np.asarray(self._frame.iloc[:, column]), use_na_sentinel=False)
        return codes, ["" if pd.isna(cell) else str(cell) for cell in cells]

    def is_numeric(self, column: int) -> bool:
        """Return whether most cells that are not empty hold numbers, or true and false."""
        if self._frame.iloc[:, column].dtype.kind in "biuf":
            return True
        spread = slice(None, None, 1 + len(self) // _SAMPLED_CELLS)
        sample = [*filter(None, self.text(column, spread))] or [*filter(None, self.text(column))]
        return 2 * sum(is_number(cell) or cell.lower() in _TRUTH for cell in sample) > len(sample)

    def id_column(self, name: str | None, taken: Collection[int]) -> int | None:
        """Return the column that names the rows, among those that are not taken."""
        if name is not None:
            return self.index(name)
        others = [i for i in range(len(self.names)) if i not in taken]
        if named := [i for id_ in ID_HEADERS for i in others if self.names[i].casefold() == id_]:
            return named[0]
        # Without such a header, ids are text that tells the rows apart, or an unnamed index.
        unnamed = [0] if 0 in others and not self.names[0] else []
        texts = [i for i in others if not self.is_numeric(i)]
        return next((i for i in texts + unnamed if self._tells_apart(i)), None)

    def _tells_apart(self, column: int) -> bool:
        cells = set(self.text(column))
        return len(cells) == len(self) and "" not in cells

    def labels(self, required: Sequence[str], taken: Collection[int | None]) -> dict[str, Array]:
        """Return the required columns, and others of numbers with NaN in their gaps."""
        asked, repeats = {self.index(name) for name in required}, Counter(self.names)
        return {
            name: self.numbers([i], "a number" if i in asked else None)[:, 0]
            for i, name in enumerate(self.names)
            if i in asked or (i not in taken and name and repeats[name] == 1 and self.is_numeric(i))
        }

    def counts(self, columns: Sequence[int]) -> Array:
        """Return columns of counts or frequencies, in which every cell must be a number."""
        return self.numbers(columns, "a count", counts=True)

    def numbers(self, columns: Sequence[int], needed: str | None, counts: bool = False) -> Array:
        """Return columns as a matrix. A cell with no number is NaN, or an error if it is needed."""
        part = self._frame.iloc[:, columns]
        if counts and all(dtype == np.int64 for dtype in part.dtypes):
            return part.to_numpy()
        if all(dtype.kind in ("iuf" if counts else "biuf") for dtype in part.dtypes):
            values = part.to_numpy(float, na_value=np.nan)
        else:
            values = self._parse(columns, counts)
        if (finite := np.isfinite(values)).all():
            return values
        if needed is None:
            return np.where(finite, values, np.nan)
        row, index = np.argwhere(~finite)[0]
        place, cell = self.place(row, columns[index]), self.text(columns[index])[row].strip()
        if np.isfinite(readings(cell)).all():
            mark, other = ".," if "." in cell else ",."
            raise ValueError(
                f"{place} is ambiguous: {cell!r} has a decimal mark or a thousands separator. For "
                f"{cell.replace(mark, '')}, give {other!r} as decimal (--decimal); otherwise give "
                f"{mark!r}."
            )
        raise ValueError(
            f"{place} must hold {needed}, got {describe(cell) if cell else 'nothing'}."
        )

    def _parse(self, columns: Sequence[int], counts: bool) -> Array:
        """Read text as numbers. A cell such as 1.234 is NaN unless the decimal mark is known."""
        cells = self._frame.iloc[:, columns].to_numpy(object)
        codes, distinct = pd.factorize(cells.ravel(), use_na_sentinel=False)
        texts = [as_text(cell) for cell in distinct]
        texts = texts if counts else [_TRUTH.get(text.lower(), text) for text in texts]
        point, comma = np.array([*map(readings, texts)]).T
        values = np.fmax(point, comma)
        if (doubtful := np.abs(point - comma) > 0).any():
            own = {self._decimal} if self._decimal else decimal_marks(texts)
            marks = own or self._marks
            chosen = point if marks == {"."} else comma if marks == {","} else np.nan * values
            if counts and not own:
                # Other columns can show that 1.000 is a thousand, but never that it is one.
                chosen = np.where(chosen == values, values, np.nan)
            elif not marks:  # With no sign of decimal commas, a point is a decimal point.
                chosen = np.where(np.abs(point) < np.abs(comma), point, np.nan)
            values = np.where(doubtful, chosen, values)
        return values[codes].reshape(cells.shape)
