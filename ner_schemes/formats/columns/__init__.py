"""Files with a token on each line, and other tables of cells."""
