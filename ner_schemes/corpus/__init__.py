"""One side of an evaluation, its tags and spans, and lining two sides up."""
