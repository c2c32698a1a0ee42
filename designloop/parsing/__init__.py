"""Interpretation of cell grids: grid -> `Table` -> `TableSchema` -> `Entries`."""
