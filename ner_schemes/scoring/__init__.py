"""From lined-up entities to pairs, counts and scores."""
