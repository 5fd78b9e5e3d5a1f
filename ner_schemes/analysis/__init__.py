"""What the pairing tells beyond the scores: mistakes, comparisons between systems, and threshold sweeps."""
