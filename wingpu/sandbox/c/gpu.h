/* The host's made-up hardware, from the file that the sandbox and its driver installer write. */
#include <windows.h>
#include <stdio.h>
#include <string.h>

static const char *setting(const char *section, const char *key)
{
    static char values[8][256];
    static int next;
    char *value = values[next++ % 8];

    GetPrivateProfileStringA(section, key, "", value, 256, "C:\\sandbox\\machine.ini");
    return value;
}

static const char *of_gpu(int index, const char *key)
{
    char section[16];

    sprintf(section, "gpu%d", index);
    return setting(section, key);
}

static int gpu_count(void)
{
    int count = 0;

    while (*of_gpu(count, "name"))
        count++;
    return count;
}

static int is_fault(const char *name)
{
    return !strcmp(setting("faults", "gpu"), name);
}
