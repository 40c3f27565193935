#include "io/stream/replacement.h"

#include "base/hash.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_LINKS = 40, MAX_NAME_TRIES = 1 << 16 };

/* Moves `folder` and `target` to a path, which counts from the present folder and is cut up meanwhile. */
static bool move_to(nde_replacement *r, char *path)
{
    char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    if (!*name || strlen(name) > NAME_MAX) {
        errno = *name ? ENAMETOOLONG : slash ? EISDIR : ENOENT;
        return false;
    }
    memcpy(r->target, name, strlen(name) + 1);
    if (slash)
        slash[1] = '\0';
    int folder = openat(r->folder, slash ? path : ".", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return false;
    if (r->folder >= 0)
        close(r->folder);
    r->folder = folder;
    return true;
}

/* Renaming onto a symbolic link would replace the link, and leave stale the file that others know by it. */
static bool find_target(nde_replacement *r, const char *path)
{
    char next[PATH_MAX];
    if ((size_t)snprintf(next, sizeof next, "%s", path) >= sizeof next) {
        errno = ENAMETOOLONG;
        return false;
    }
    for (int n_links = 0; n_links <= MAX_LINKS; n_links++) {
        if (!move_to(r, next))
            return false;
        ssize_t length = readlinkat(r->folder, r->target, next, sizeof next - 1);
        if (length < 0)
            return errno == EINVAL || errno == ENOENT;
        next[length] = '\0';
    }
    errno = ELOOP;
    return false;
}

typedef struct descriptor_path {
    char text[32];
} descriptor_path;

static descriptor_path path_of(int descriptor)
{
    descriptor_path path;
    snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", descriptor);
    return path;
}

/* A save holds a lock on its temporary file, which the system drops if the process is killed. */
static bool lock(int descriptor)
{
    return flock(descriptor, LOCK_EX | LOCK_NB) == 0;
}

static bool has_temporary_name(const nde_replacement *r, int descriptor)
{
    struct stat open, named;
    return fstat(descriptor, &open) == 0 && fstatat(r->folder, r->temporary, &named, AT_SYMLINK_NOFOLLOW) == 0 &&
           open.st_dev == named.st_dev && open.st_ino == named.st_ino;
}

static bool remove_if_abandoned(const nde_replacement *r)
{
    int found = openat(r->folder, r->temporary, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    bool is_removed =
        found >= 0 && lock(found) && has_temporary_name(r, found) && unlinkat(r->folder, r->temporary, 0) == 0;
    if (found >= 0)
        close(found);
    errno = EEXIST;
    return is_removed;
}

/* Gives the open file the temporary name, or creates one under it. EEXIST if another save has it. */
static bool claim_name(nde_replacement *r, mode_t mode)
{
    if (r->descriptor >= 0) {
        lock(r->descriptor);
        return linkat(AT_FDCWD, path_of(r->descriptor).text, r->folder, r->temporary, AT_SYMLINK_FOLLOW) == 0;
    }
    r->descriptor = openat(r->folder, r->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (r->descriptor < 0)
        return false;
    /* Until it is locked, another save may take it for abandoned. Where there are no locks, none does. */
    if (lock(r->descriptor) ? has_temporary_name(r, r->descriptor) : errno != EWOULDBLOCK)
        return true;
    close(r->descriptor);
    r->descriptor = -1;
    errno = EEXIST;
    return false;
}

/* The names follow from the target, so that its next save finds what a kill left, and from the host, since some network
 * file systems keep each host's locks apart. */
static bool take_temporary_name(nde_replacement *r, mode_t mode)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, HOST_NAME_MAX);
    const uint64_t key = nde_hash(nde_hash(NDE_HASH_START, host, strlen(host) + 1), r->target, strlen(r->target));
    for (int i = 0; i < MAX_NAME_TRIES; i++) {
        snprintf(r->temporary, sizeof r->temporary, ".nde-%" PRIx64 "-%x.tmp", key, (unsigned)i);
        if (claim_name(r, mode) || (errno == EEXIST && remove_if_abandoned(r) && claim_name(r, mode)))
            return true;
        if (errno != EEXIST)
            break;
    }
    r->temporary[0] = '\0';
    return false;
}

/* A file without a name leaves nothing behind when the process is killed. Not every system has them. */
static bool create(nde_replacement *r, mode_t mode)
{
    r->descriptor = openat(r->folder, ".", O_WRONLY | O_TMPFILE | O_CLOEXEC, mode);
    if (r->descriptor >= 0) {
        if (access(path_of(r->descriptor).text, F_OK) == 0)
            return true;
        close(r->descriptor);
        r->descriptor = -1;
    }
    return take_temporary_name(r, mode);
}

/* As far as this user and this file system allow. A group that could not be kept gets no more than anyone. */
static void inherit_permissions(int descriptor, const struct stat *old)
{
    bool has_group = fchown(descriptor, old->st_uid, old->st_gid) == 0 || fchown(descriptor, -1, old->st_gid) == 0;
    mode_t mode = old->st_mode & ACCESSPERMS;
    fchmod(descriptor, has_group ? mode : (mode & ~S_IRWXG) | (mode & S_IRWXO) << 3);
}

bool nde_replacement_begin(nde_replacement *r, const char *path, nde_file_fault *fault)
{
    *r = (nde_replacement){.descriptor = -1, .folder = AT_FDCWD};
    if (!find_target(r, path))
        return nde_file_fail_system(fault, "create it");
    struct stat old;
    bool exists = fstatat(r->folder, r->target, &old, 0) == 0;
    if (exists && !S_ISREG(old.st_mode))
        return nde_file_fail_irregular(fault, S_ISDIR(old.st_mode));
    /* A rename would not ask. */
    if (exists && faccessat(r->folder, r->target, W_OK, AT_EACCESS) != 0)
        return nde_file_fail_system(fault, "write it");
    if (!create(r, exists ? S_IRUSR | S_IWUSR : DEFFILEMODE))
        return nde_file_fail_system(fault, "create a file in its folder");
    if (exists)
        inherit_permissions(r->descriptor, &old);
    return true;
}

/* Some folders cannot be opened or synced. A crash may then bring back the old file, but whole. */
static void sync_folder(const nde_replacement *r)
{
    int folder = openat(r->folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return;
    fsync(folder);
    close(folder);
}

bool nde_replacement_commit(nde_replacement *r, nde_file_fault *fault)
{
    while (fsync(r->descriptor) != 0)
        if (errno != EINTR)
            return nde_file_fail_system(fault, "write it");
    if ((!r->temporary[0] && !take_temporary_name(r, 0)) ||
        renameat(r->folder, r->temporary, r->folder, r->target) != 0)
        return nde_file_fail_system(fault, "put it in place");
    r->temporary[0] = '\0';
    sync_folder(r);
    return true;
}

void nde_replacement_end(nde_replacement *r)
{
    if (r->temporary[0])
        unlinkat(r->folder, r->temporary, 0);
    if (r->descriptor >= 0)
        close(r->descriptor);
    if (r->folder >= 0)
        close(r->folder);
}
