#include <ndengine/version.h>

const char *nde_version(void)
{
    return NDE_VERSION;
}

int32_t nde_version_number(void)
{
    return NDE_VERSION_NUMBER;
}
