"""How wingpu reaches a host: connector, transport, request loop and the scripts that it runs."""
