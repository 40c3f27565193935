#include "cuda/driver/candidates.h"

#include "base/alloc.h"
#include "base/machine.h"

#include <dlfcn.h>
#include <glob.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define WHEELS "/nvidia/*/lib"

typedef struct search {
    nde_candidates *found;
    const char *stem;
    int newest, oldest;
    char last_site[PATH_MAX]; /* dozens of loaded libraries share one */
} search;

static void add(nde_candidates *found, const char *origin, const char *path)
{
    struct stat facts = {0};
    const bool is_file = strchr(path, '/') && !found->is_named;
    if (found->count == NDE_MOST_CANDIDATES || (is_file && stat(path, &facts) != 0))
        return;
    for (int i = 0; is_file && i < found->count; i++)
        if (found->items[i].device == facts.st_dev && found->items[i].inode == facts.st_ino)
            return;
    found->items[found->count++] = (nde_candidate){origin, found->paths.length, facts.st_dev, facts.st_ino};
    nde_text_add(&found->paths, "%s%c", path, '\0');
}

/* The first `length` bytes of `root` are taken as they are, and `below` is a pattern. */
static void look_in(search *s, const char *origin, const char *root, size_t length, const char *below)
{
    nde_text pattern = {0};
    for (size_t i = 0; i < length; i++)
        nde_text_add(&pattern, "%s%c", strchr("\\*?[]{},", root[i]) ? "\\" : "", root[i]);
    nde_text_add(&pattern, "%s/%s.so.{%d,%d}", below, s->stem, s->newest, s->oldest);
    glob_t matches = {0};
    const int outcome = pattern.failed ? GLOB_NOSPACE : glob(pattern.data, GLOB_BRACE, NULL, &matches);
    for (size_t i = 0; outcome == 0 && i < matches.gl_pathc; i++)
        add(s->found, origin, matches.gl_pathv[i]);
    s->found->paths.failed |= outcome == GLOB_NOSPACE;
    globfree(&matches);
    nde_free(pattern.data);
}

static void look_under(search *s, const char *variable, const char *below)
{
    const char *root = nde_environment(variable);
    if (root)
        look_in(s, variable, root, strlen(root), below);
}

static int add_if_loaded(struct dl_phdr_info *library, size_t size, void *context)
{
    (void)size;
    search *s = context;
    const char *slash = strrchr(library->dlpi_name, '/');
    for (int version = s->newest; slash && version >= s->oldest; version--) {
        char name[64];
        const size_t length = (size_t)snprintf(name, sizeof name, "/%s.so.%d", s->stem, version);
        if (strncmp(slash, name, length) == 0 && (slash[length] == '\0' || slash[length] == '.'))
            add(s->found, "already loaded", library->dlpi_name);
    }
    return 0;
}

/* Our own extension module is among these, and so are NumPy's and PyTorch's. */
static int look_beside_package(struct dl_phdr_info *library, size_t size, void *context)
{
    (void)size;
    search *s = context;
    const char *path = library->dlpi_name, *mark = strstr(path, "-packages/");
    const size_t length = mark ? (size_t)(mark - path) + strlen("-packages") : 0;
    if (length == 0 || length >= PATH_MAX || (strncmp(path, s->last_site, length) == 0 && !s->last_site[length]))
        return 0;
    (void)snprintf(s->last_site, PATH_MAX, "%.*s", (int)length, path);
    look_in(s, "pip", path, length, WHEELS);
    return 0;
}

/* The program's own run path is among these, and a helper process would not know it. */
static void look_on_loaders_path(search *s)
{
    Dl_serinfo size;
    void *program = dlopen(NULL, RTLD_LAZY);
    Dl_serinfo *folders =
        program && dlinfo(program, RTLD_DI_SERINFOSIZE, &size) == 0 ? nde_malloc(size.dls_size) : NULL;
    if (folders) {
        *folders = size;
        const Dl_serpath *paths = folders->dls_serpath;
        for (unsigned i = 0, count = dlinfo(program, RTLD_DI_SERINFO, folders) == 0 ? size.dls_cnt : 0; i < count; i++)
            look_in(s, "the loader's path", paths[i].dls_name, strlen(paths[i].dls_name), "");
    }
    nde_free(folders);
    if (program)
        dlclose(program);
}

/* A conda environment keeps the libraries in lib, and any Python may have NVIDIA's wheels. */
static void look_in_prefix(search *s, const char *root, size_t length)
{
    look_in(s, "an environment's lib", root, length, "/lib");
    look_in(s, "pip", root, length, "/lib/python3*/*-packages" WHEELS);
}

static void look_in_prefix_of(search *s, const char *variable)
{
    const char *root = nde_environment(variable);
    if (root)
        look_in_prefix(s, root, strlen(root));
}

/* The environments of this program, and of each Python on PATH. */
static void look_beside_programs(search *s)
{
    char path[PATH_MAX];
    const ssize_t length = readlink("/proc/self/exe", path, sizeof path - 1);
    path[length > 0 ? length : 0] = '\0';
    const char *slash = strrchr(path, '/');
    if (slash && slash - path > 4 && strncmp(slash - 4, "/bin", 4) == 0)
        look_in_prefix(s, path, (size_t)(slash - path) - 4);
    for (const char *folder = nde_environment("PATH"); folder && *folder; folder += strspn(folder, ":")) {
        const size_t size = strcspn(folder, ":");
        const int written = snprintf(path, sizeof path, "%.*s/python3", (int)size, folder);
        if (*folder == '/' && size > 4 && strncmp(folder + size - 4, "/bin", 4) == 0 && written < PATH_MAX &&
            access(path, X_OK) == 0)
            look_in_prefix(s, folder, size - 4);
        folder += size;
    }
}

static void look_everywhere(search *s)
{
    dl_iterate_phdr(add_if_loaded, s);
    for (int version = s->newest; version >= s->oldest; version--) {
        char name[64];
        (void)snprintf(name, sizeof name, "%s.so.%d", s->stem, version);
        add(s->found, "the loader's path", name);
    }
    look_on_loaders_path(s);
    look_under(s, "CUDA_HOME", "/{lib64,lib}");
    look_under(s, "CUDA_PATH", "/{lib64,lib}");
    dl_iterate_phdr(look_beside_package, s);
    look_in_prefix_of(s, "VIRTUAL_ENV");
    look_in_prefix_of(s, "CONDA_PREFIX");
    look_in(s, "the system", "", 0,
            "/{usr/local/cuda/lib64,opt/cuda/lib64,usr/local/cuda-*/lib64,usr/local/nvidia/lib64,usr/lib/wsl/lib}");
    look_beside_programs(s);
    look_under(s, "HOME", "/.local/lib/python3*/site-packages" WHEELS);
}

bool nde_find_candidates(nde_candidates *found, const char *variable, const char *stem, int newest, int oldest,
                         nde_error *error)
{
    const char *named = nde_environment(variable);
    *found = (nde_candidates){.is_named = named};
    if (named)
        add(found, variable, named);
    else
        look_everywhere(&(search){found, stem, newest, oldest, ""});
    if (!found->paths.failed)
        return true;
    nde_free(found->paths.data);
    nde_error_set(error, NDE_ERROR_MEMORY, "out of memory while looking for %s", stem);
    return false;
}
