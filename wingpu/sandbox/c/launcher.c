/* Starts one WinRM command the way Windows' remote shell does: with a hidden console, a fresh
 * environment, and a job object that ends its children unless they break away.
 *
 * SANDBOX_COMMAND    the command line
 * SANDBOX_EXIT_FILE  receives the 32-bit exit code, of which Unix would keep 8 bits
 * SANDBOX_CODE_PAGE  optional: the console's code page
 */
#include <windows.h>
#include <stdio.h>
#include <stdlib.h>
#include <userenv.h>

static DWORD run(WCHAR *command, DWORD flags, void *environment, HANDLE job)
{
    STARTUPINFOW startup = {.cb = sizeof startup, .dwFlags = STARTF_USESTDHANDLES};
    PROCESS_INFORMATION child;
    DWORD code;

    startup.hStdInput = GetStdHandle(STD_INPUT_HANDLE);
    startup.hStdOutput = GetStdHandle(STD_OUTPUT_HANDLE);
    startup.hStdError = GetStdHandle(STD_ERROR_HANDLE);
    flags |= CREATE_SUSPENDED | CREATE_UNICODE_ENVIRONMENT;
    if (!CreateProcessW(NULL, command, NULL, NULL, TRUE, flags, environment, NULL, &startup, &child)) {
        code = GetLastError();
        fprintf(stderr, "The command could not be started (error %lu).\n", code);
        return code;
    }
    if (job)
        AssignProcessToJobObject(job, child.hProcess);
    ResumeThread(child.hThread);
    WaitForSingleObject(child.hProcess, INFINITE);
    GetExitCodeProcess(child.hProcess, &code);
    return code;
}

static void *fresh_environment(void)
{
    HANDLE token;
    void *block = NULL;

    OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY | TOKEN_DUPLICATE, &token);
    CreateEnvironmentBlock(&block, token, FALSE);
    return block;
}

int wmain(int argc, WCHAR **argv)
{
    WCHAR *command = _wgetenv(L"SANDBOX_COMMAND"), *code_page = _wgetenv(L"SANDBOX_CODE_PAGE");
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits = {0};
    HANDLE job;
    DWORD code;
    FILE *exit_file;

    /* A code page can be set only from inside the console, so a second stage does it. */
    if (argc > 1) {
        SetConsoleCP(_wtoi(code_page));
        SetConsoleOutputCP(_wtoi(code_page));
        return run(command, 0, fresh_environment(), NULL);
    }

    /* Wine's mount manager is off, so nothing else lists the drive. */
    if (!GetLogicalDrives())
        DefineDosDeviceW(DDD_RAW_TARGET_PATH, L"C:", L"\\Device\\HarddiskVolume1");

    job = CreateJobObjectW(NULL, NULL);
    limits.BasicLimitInformation.LimitFlags =
        JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_BREAKAWAY_OK;
    SetInformationJobObject(job, JobObjectExtendedLimitInformation, &limits, sizeof limits);
    if (code_page) {
        WCHAR stage[MAX_PATH + 16];
        _snwprintf(stage, MAX_PATH + 16, L"\"%ls\" console", argv[0]);
        code = run(stage, CREATE_NO_WINDOW, NULL, job);
    } else {
        code = run(command, CREATE_NO_WINDOW, fresh_environment(), job);
    }

    exit_file = _wfopen(_wgetenv(L"SANDBOX_EXIT_FILE"), L"w");
    if (exit_file) {
        fprintf(exit_file, "%ld", (long)code);
        fclose(exit_file);
    }
    return 0;
}
