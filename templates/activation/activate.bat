@rem Written by wingpu. conda 4.8 and later have set the variables from env_vars.d by now; older ones have not.
@if not defined WINGPU_ENV for /f "usebackq delims=" %%v in ("%~dp0..\..\wingpu\variables.txt") do @set "%%v"
@if defined WINGPU_PATH set "PATH=%WINGPU_PATH%;%PATH%"
