"""Sends an entry to the outputs and waits for the result, as the daemon does."""

from helpers.waiting import wait_until


def deliver(outputs, text):
    """Send the entry `text`. Return None if every output accepted it, else the error message."""
    results = []
    outputs.send_entry(text, results.append)
    wait_until(lambda: outputs.collect() or results)
    return results[0].error_message


def withdraw(outputs):
    """Withdraw the latest entry. Return None on success, else the error message."""
    results = []
    outputs.send_withdrawal(results.append)
    wait_until(lambda: outputs.collect() or results)
    return results[0].error_message
