"""Windows hosts on Linux, for demos and tests: Wine prefixes behind a WinRM server.

Only the command line and the tests import this package.
"""
