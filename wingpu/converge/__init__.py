"""The machinery that operations share: plan, compare, change, and read again."""
