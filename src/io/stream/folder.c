#include "io/stream/folder.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool nde_find_folder(nde_folder *p, const char *owner, const char *path, nde_file_fault *fault)
{
    p->owner = owner;
    if (!realpath(path, p->folder))
        return nde_file_fail_system(fault, "find its folder");
    const size_t length = strlen(p->folder);
    snprintf(p->folder + length, PATH_MAX - length, "%s", length > 1 ? "/" : "");
    memcpy(p->linked_folder, p->folder, strlen(p->folder) + 1);
    return true;
}

bool nde_find_folder_of(nde_folder *p, const char *owner, const char *path, nde_file_fault *fault)
{
    const char *slash = strrchr(path, '/');
    snprintf(p->given, PATH_MAX, "%.*s.", slash ? (int)(slash + 1 - path) : 0, path);
    if (!nde_find_folder(p, owner, p->given, fault))
        return false;
    if (!realpath(path, p->linked_folder))
        return nde_file_fail_system(fault, "find its folder");
    strrchr(p->linked_folder, '/')[1] = '\0';
    return true;
}

static bool is_inside(const char *path, const char *folder)
{
    return strncmp(path, folder, strlen(folder)) == 0;
}

static bool leads_up(const char *name)
{
    for (const char *dots = name; (dots = strstr(dots, "..")); dots++)
        if ((dots == name || dots[-1] == '/') && (dots[2] == '/' || !dots[2]))
            return true;
    return false;
}

bool nde_resolve_within(nde_folder *p, const char *name, nde_file_fault *fault)
{
    if (*name == '/' || leads_up(name))
        return nde_file_fail(fault, NDE_ERROR_FORMAT, "it is outside the %s's folder", p->owner);
    errno = ENAMETOOLONG;
    if (snprintf(p->given, PATH_MAX, "%s%s", p->folder, name) >= PATH_MAX || !realpath(p->given, p->resolved))
        return nde_file_fail_system(fault, "open it");
    return is_inside(p->resolved, p->folder) || is_inside(p->resolved, p->linked_folder) ||
           nde_file_fail(fault, NDE_ERROR_FORMAT, "it is a link to a file outside the %s's folder", p->owner);
}
