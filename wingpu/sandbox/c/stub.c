/* The start of every stand-in program. A zip file of Python code follows it in the same file, and this
 * hands that file to the sandbox's Python. SANDBOX_RAW_LINE keeps the command line as it was typed.
 */
#include <windows.h>
#include <stdio.h>

int wmain(void)
{
    static WCHAR self[1024], command[34000];
    WCHAR *line = GetCommandLineW(), *rest = line;
    STARTUPINFOW startup = {.cb = sizeof startup, .dwFlags = STARTF_USESTDHANDLES};
    PROCESS_INFORMATION child;
    DWORD code;
    int quoted = 0;

    for (; *rest && (quoted || *rest != L' '); rest++)
        quoted ^= *rest == L'"';
    GetModuleFileNameW(NULL, self, 1024);
    _snwprintf(command, 33999, L"C:\\sandbox\\conda\\python.exe -I -S -B \"%ls\"%ls", self, rest);
    SetEnvironmentVariableW(L"SANDBOX_RAW_LINE", line);

    startup.hStdInput = GetStdHandle(STD_INPUT_HANDLE);
    startup.hStdOutput = GetStdHandle(STD_OUTPUT_HANDLE);
    startup.hStdError = GetStdHandle(STD_ERROR_HANDLE);
    if (!CreateProcessW(NULL, command, NULL, NULL, TRUE, 0, NULL, NULL, &startup, &child))
        return GetLastError();
    WaitForSingleObject(child.hProcess, INFINITE);
    GetExitCodeProcess(child.hProcess, &code);
    return code;
}
