"""Stands in for cl.exe and nvcc.exe. It compiles nothing, and checks that each #include can be found."""

import os
import re

from standin import ARGUMENTS, CONFIG, refuse

print(CONFIG["banner"])
folders = [folder for folder in os.environ.get("INCLUDE", "").split(";") if folder]
for source in (word for word in ARGUMENTS if word.endswith((".c", ".cu"))):
    with open(source) as file:
        for header in re.findall(r"#include <(.+)>", file.read()):
            if not any(os.path.exists(os.path.join(folder, header)) for folder in folders):
                refuse(f"fatal error C1083: cannot open {header}", 2)
