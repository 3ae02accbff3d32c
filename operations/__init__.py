"""pyinfra operations, one module for each thing.

Called with no arguments, an operation does its part of the host's stack. Its arguments are stack keys, and
make it usable alone in any deploy.
"""

from . import conda, config, cuda, cudnn, driver, env, msvc, r, reboot, verify

__all__ = ["conda", "config", "cuda", "cudnn", "driver", "env", "msvc", "r", "reboot", "verify"]
