from wingpu.testing.plugin import *  # noqa: F403
