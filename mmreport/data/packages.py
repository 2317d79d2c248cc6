"""The files of other statistical packages, whose columns have types already."""

import importlib
import io
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from mmreport.data.factor import label_text
from mmreport.data.options import Options, option
from mmreport.data.workbooks import choose
from mmreport.errors import DataError

ColumnNotes = dict[str, list[str]]
_Reader = Callable[[Any, bytes, Options, str], tuple[pd.DataFrame, ColumnNotes]]


def read_package_file(kind: str, raw: bytes, options: Options, source: str) -> tuple[pd.DataFrame, ColumnNotes]:
    """Return the frame in a Parquet, SPSS, Stata or R file, and the choices made for each column."""
    module, read = _READERS[kind]
    try:
        library = importlib.import_module(module)
    except ImportError:
        raise DataError(
            f"{source} is in {kind} format, which needs an extra. Run: pip install 'mmreport[formats]'"
        ) from None
    try:
        with warnings.catch_warnings(action="ignore"):  # about classes and attributes that a model does not use
            frame, notes = read(library, raw, options, source)
    except (DataError, MemoryError):
        raise
    except Exception as error:  # each library fails on a damaged file in many ways of its own
        raise DataError(f"{source} cannot be read in {kind} format ({error}). Save it again, or as CSV.") from None
    frame = frame.rename(columns=str).reset_index(drop=True)
    return _without(frame, options.missing) if options.missing else frame, notes


def _without(frame: pd.DataFrame, marks: tuple[str, ...]) -> pd.DataFrame:
    numbers = pd.to_numeric(pd.Series(marks), errors="coerce").dropna().tolist()
    return frame.mask(frame.astype(object).isin([*marks, *numbers]))


def _parquet(library: Any, raw: bytes, options: Options, source: str) -> tuple[pd.DataFrame, ColumnNotes]:
    frame = library.ParquetFile(io.BytesIO(raw)).read().to_pandas(integer_object_nulls=True)
    return frame.reset_index([name for name in frame.index.names if name and name not in frame]), {}


def _readstat(function: str) -> _Reader:
    def read(library: Any, raw: bytes, options: Options, source: str) -> tuple[pd.DataFrame, ColumnNotes]:
        frame, about = getattr(library, function)(io.BytesIO(raw), encoding=options.encoding)
        return _apply_labels(frame.replace("", np.nan), about.variable_value_labels, options)

    return read


def _apply_labels(frame: pd.DataFrame, labels: dict[str, dict], options: Options) -> tuple[pd.DataFrame, ColumnNotes]:
    """Make a factor, in the order of the codes, of each column whose values all have labels."""
    notes = {}
    for name, named in labels.items() if options.value_labels else ():
        present = set(frame[name].dropna())
        used = {code: str(named[code]) for code in sorted(present & set(named))}
        if not used:
            continue
        if len(used) < len(present):
            listed = ", ".join(f"{label_text(code)} = {label}" for code, label in list(used.items())[:5])
            notes[name] = [f"Column {name!r} kept its codes, because only some have labels ({listed})."]
            continue
        repeated = len(set(used.values())) < len(used)
        levels = [f"{label} ({label_text(code)})" if repeated else label for code, label in used.items()]
        frame[name] = pd.Categorical.from_codes(pd.Index(list(used)).get_indexer(frame[name]), levels)
        notes[name] = [f"Column {name!r} was read as a factor of its value labels, in the order of their codes."]
    return frame, notes


def _r(library: Any, raw: bytes, options: Options, source: str) -> tuple[pd.DataFrame, ColumnNotes]:
    classes = {
        **library.conversion.DEFAULT_CLASS_MAP,
        "Date": lambda days, _: pd.to_datetime(_floats(days), unit="D"),
        "POSIXct": lambda seconds, _: pd.to_datetime(_floats(seconds), unit="s"),
        "integer64": _integer64,
        "haven_labelled": lambda codes, about: _haven(codes, about, options),
    }
    is_workspace = raw.startswith(b"RD")
    parsed = library.parser.parse_data(raw, extension=".rda" if is_workspace else ".rds")
    found = library.conversion.convert(parsed, classes, default_encoding=options.encoding or "utf-8")
    objects = found if isinstance(found, dict) else {source: found}
    frames = {str(name): each for name, each in objects.items() if isinstance(each, pd.DataFrame)}
    if not frames:
        raise DataError(f"{source} holds no data frame. In R, save one with saveRDS(as.data.frame(x), file).")
    if len(frames) > 1 and options.sheet is None:
        raise DataError(
            f"{source} holds the data frames {', '.join(frames)}. Choose with {option('sheet', next(iter(frames)))}."
        )
    return frames[choose(list(frames), options.sheet or 1, "data frame", source)], {}


def _floats(values: Any) -> Any:
    return np.ma.filled(np.ma.asarray(values).astype(float), np.nan)


def _integer64(values: Any, _: Any) -> Any:
    """R keeps these in the bits of doubles, which would otherwise pass for tiny numbers."""
    integers = np.asarray(values, np.float64).view(np.int64)
    return pd.arrays.IntegerArray(integers, integers == np.iinfo(np.int64).min)


def _haven(codes: Any, about: Any, options: Options) -> Any:
    labels = about.get("labels")
    named = (
        dict(zip(labels.values.tolist(), labels[labels.dims[0]].values, strict=True)) if hasattr(labels, "dims") else {}
    )
    return _apply_labels(pd.DataFrame({"codes": codes}), {"codes": named}, options)[0]["codes"].array


_READERS: dict[str, tuple[str, _Reader]] = {
    "Parquet": ("pyarrow.parquet", _parquet),
    "SPSS": ("pyreadstat", _readstat("read_sav")),
    "Stata": ("pyreadstat", _readstat("read_dta")),
    "R": ("rdata", _r),
}
