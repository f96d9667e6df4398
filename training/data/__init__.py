"""Turns public corpora and synthetic speech into stored Bark features."""
