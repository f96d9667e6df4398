"""Runs the device on a microphone or a recording, and as a systemd service."""
