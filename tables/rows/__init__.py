"""Find the header, and the rows that are not examples."""
