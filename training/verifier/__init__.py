"""Trains the verifier, on the sounds that the package's own decoder finds in sampled streams."""
