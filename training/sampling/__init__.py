"""Samples training batches, as indices into the stored features. Runs in CPU workers."""
