"""testinfra for wingpu's hosts: a backend, modules, and checks of each host against its plan."""
