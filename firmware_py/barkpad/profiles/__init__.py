"""Persistent state: enrolment profiles, their file format and history, and PINs."""
