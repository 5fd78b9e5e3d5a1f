"""Records, from JSON, Arrow or a table in memory."""
