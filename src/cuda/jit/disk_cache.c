/* One file a module, named by its fingerprint. The driver trusts a CUBIN blindly, so each carries a checksum. */
#include "base/alloc.h"
#include "base/hash.h"
#include "base/machine.h"
#include "cuda/jit/compiler.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

enum { LARGEST_CUBIN = 64 << 20 };

static uint64_t checksum_of(const nde_cubin *cubin, nde_fingerprint fingerprint)
{
    return nde_hash(nde_hash(NDE_HASH_START, &fingerprint, sizeof fingerprint), cubin->data, cubin->size);
}

bool nde_disk_cache_folder(char folder[PATH_MAX])
{
    static const struct {
        const char *variable, *below;
    } places[] = {{"NDE_CACHE_DIR", ""}, {"XDG_CACHE_HOME", "/ndengine"}, {"HOME", "/.cache/ndengine"}};
    for (size_t i = 0; i < sizeof places / sizeof places[0]; i++) {
        const char *root = nde_environment(places[i].variable);
        if (root)
            return strcmp(root, "off") != 0 && snprintf(folder, PATH_MAX, "%s%s", root, places[i].below) < PATH_MAX;
    }
    return false;
}

static bool find_path(char path[PATH_MAX], nde_fingerprint fingerprint)
{
    if (!nde_disk_cache_folder(path))
        return false;
    const size_t length = strlen(path), room = PATH_MAX - length;
    return (size_t)snprintf(path + length, room, "/%016" PRIx64 "%016" PRIx64 ".kernel", fingerprint.halves[0],
                            fingerprint.halves[1]) < room;
}

bool nde_disk_cache_read(nde_cubin *cubin, nde_fingerprint fingerprint)
{
    char path[PATH_MAX];
    int file = find_path(path, fingerprint) ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (file < 0)
        return false;
    uint64_t checksum = 0;
    struct stat facts;
    /* It is code that we will run, so it must be our own user's or root's. */
    bool plausible = fstat(file, &facts) == 0 && S_ISREG(facts.st_mode) &&
                     (facts.st_uid == geteuid() || !facts.st_uid) && facts.st_size > (off_t)sizeof checksum &&
                     facts.st_size < LARGEST_CUBIN;
    cubin->size = plausible ? (size_t)facts.st_size - sizeof checksum : 0;
    cubin->data = plausible ? nde_malloc(cubin->size) : NULL;
    struct iovec parts[] = {{&checksum, sizeof checksum}, {cubin->data, cubin->size}};
    bool whole = cubin->data && readv(file, parts, 2) == facts.st_size && checksum == checksum_of(cubin, fingerprint);
    close(file);
    if (!whole) {
        nde_free(cubin->data);
        *cubin = (nde_cubin){0};
    }
    return whole;
}

static void make_folders_above(char *path)
{
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, S_IRWXU);
        *slash = '/';
    }
}

/* Written beside its place and renamed, so that another process sees all of it or nothing. */
void nde_disk_cache_write(const nde_cubin *cubin, nde_fingerprint fingerprint)
{
    char path[PATH_MAX], draft[PATH_MAX + sizeof ".XXXXXX"];
    if (!find_path(path, fingerprint))
        return;
    make_folders_above(path);
    (void)snprintf(draft, sizeof draft, "%s.XXXXXX", path);
    int file = mkostemp(draft, O_CLOEXEC);
    if (file < 0)
        return;
    uint64_t checksum = checksum_of(cubin, fingerprint);
    struct iovec parts[] = {{&checksum, sizeof checksum}, {cubin->data, cubin->size}};
    bool written = writev(file, parts, 2) == (ssize_t)(sizeof checksum + cubin->size);
    if (close(file) != 0 || !written || rename(draft, path) != 0)
        unlink(draft);
}
