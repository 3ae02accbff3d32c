"""Today's PyTorch. Each card gets the build that has code for it."""

stack = {"envs": {"torch": {"frameworks": {"torch": "2.11"}}}}
