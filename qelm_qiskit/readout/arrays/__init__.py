"""The product readout: blocks are trained alone, and their values multiplied within a shot."""
