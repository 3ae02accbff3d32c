"""Stands in for vswhere. As the real one does, it hides Build Tools unless asked for all products."""

import glob
import json

from standin import ARGUMENTS, refuse

options = dict(zip(ARGUMENTS[::2], ARGUMENTS[1::2], strict=True))
if set(options) - {"-products", "-property", "-requires"} or options.get("-property") != "installationPath":
    refuse(f"Unknown parameter in {ARGUMENTS}", 87)
for path in glob.glob(r"C:\ProgramData\Microsoft\VisualStudio\Packages\_Instances\*\state.json"):
    with open(path) as file:
        state = json.load(file)
    packages = [None, *(package["id"] for package in state["selectedPackages"])]
    if options.get("-products") == "*" and options.get("-requires") in packages:
        print(state["installationPath"])
