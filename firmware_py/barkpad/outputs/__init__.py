"""Destinations for finished entries: a command, MQTT, a local or USB keyboard, and a CSV log."""

from barkpad.outputs.dispatch import DeliveryResult, Outputs
from barkpad.outputs.factory import open_outputs

__all__ = ["DeliveryResult", "Outputs", "open_outputs"]
