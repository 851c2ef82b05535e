"""The parts of `Dataset.from_frame`. Nothing that simulates or trains may import `columns`."""
