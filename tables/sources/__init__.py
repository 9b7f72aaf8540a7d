"""Turn a file, or data in memory, into a Table of cells."""
