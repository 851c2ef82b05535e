"""CSV and Excel files as data frames, and datasets as such files."""
