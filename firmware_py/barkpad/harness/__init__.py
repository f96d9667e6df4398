"""Evaluation of the recogniser on recordings: corpora, splits, scenes, metrics and reports."""
