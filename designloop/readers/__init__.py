"""File formats: bytes -> cell grids. A new format is one module and one line in `registry.READERS`."""
