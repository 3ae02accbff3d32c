"""Checks each host against its own plan: pytest tests/acceptance --inventory inventory/lab.py

Add tests of your own here.
"""

from wingpu.testing.checks import *  # noqa: F403
