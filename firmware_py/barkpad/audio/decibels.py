"""Converts levels in dB to linear ratios."""


def db_to_power_ratio(level_db: float) -> float:
    return float(10 ** (level_db / 10))
