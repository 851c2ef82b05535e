"""Linear maps from outcome frequencies to targets."""
