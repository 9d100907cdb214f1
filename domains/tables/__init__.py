"""Reads tables as people save them."""

from domains.tables.formats import TABLE_SUFFIXES, read_table
from domains.tables.rows import Row
from domains.tables.source import TableSource

__all__ = ["TABLE_SUFFIXES", "Row", "TableSource", "read_table"]
