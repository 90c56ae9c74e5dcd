"""What compare.py is made of."""


class BenchError(Exception):
    """A fault that the user can fix. The message gives the cause and the remedy."""
