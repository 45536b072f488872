"""Tab-separated tables that are safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence


def _cell(value: object) -> object:
    if isinstance(value, str):
        value = value.translate({9: " ", 10: " ", 13: " "})
        return f"'{value}" if value.startswith(("=", "+", "-", "@")) else value
    return value


def tsv(rows: Iterable[Iterable[object]]) -> str:
    csv.writer(text := io.StringIO(), delimiter="\t", lineterminator="\n").writerows(map(_cell, row) for row in rows)
    return text.getvalue()


def records_tsv(columns: Sequence[str], records: Iterable[Mapping[str, object]]) -> str:
    return tsv([columns, *([record[column] for column in columns] for record in records)])
