// Saves and loads an archive, which needs the libraries that the dense core does without.
#include <ndengine/ndengine.h>

#include <cstdio>

int main()
{
    nde_scope *s = nde_scope_open(nullptr);
    const int32_t given[] = {110, 47};
    nde_array *saved = NDE_FROM_HOST(s, given, 2, NDE_SHAPE(2));
    nde_save_options options = NDE_SAVE_OPTIONS_INIT;
    options.format = NDE_FILE_NPZ;
    size_t size = 0;
    void *bytes = nde_save_memory(s, &size, nullptr, &saved, 1, &options);
    nde_file *file = nde_file_open_memory(s, bytes, size, nullptr);

    int32_t loaded[2] = {};
    if (NDE_READ(s, nde_file_load_at(s, file, 0), loaded, 2) == NDE_OK)
        std::printf("%s %s [%3d %3d]\n", NDE_VERSION, nde_version(), loaded[0], loaded[1]);
    else
        std::puts(nde_scope_message(s));
    nde_file_close(file);
    nde_free_saved(bytes);
    return nde_scope_close(s);
}
