"""The chip, layouts, transpiling and timing."""
