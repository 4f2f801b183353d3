"""Columns, items, bins and schemas, and rows as integer codes."""
