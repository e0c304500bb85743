"""How often a gate may go red on an app that has not changed."""

FALSE_ALARMS = 0.01


def risk_each(shares: int) -> float:
    """The part that each floor and baseline gets.

    They share nine tenths of the promise. The rest is room for the floors' approximation for groups.
    """
    return 0.9 * FALSE_ALARMS / max(shares, 1)
