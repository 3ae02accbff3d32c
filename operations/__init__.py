"""pyinfra operations, one module or package for each thing.

Called with no arguments, an operation does its part of the host's stack. Its arguments are stack keys, and
make it usable alone in any deploy.
"""

import importlib
import pkgutil

__all__ = [module.name for module in pkgutil.iter_modules(__path__)]

# A host is read once for all operations, so the first of them must know the others.
for _name in __all__:
    importlib.import_module(f"{__name__}.{_name}")
