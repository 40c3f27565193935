#include "cuda/jit/source.h"

#include "cuda/jit/program_source.h"

void nde_write_source(nde_text *text, const nde_key *key, const char *name)
{
    const nde_kernel_family *family = key->family;
    nde_text_add(text,
                 "#include \"backend/casts.h\"\n#include \"backend/scalar.h\"\n#include \"cuda/jit/grid.cuh\"\n%s\n",
                 family->text);
    nde_text_add(text, "struct %s {\n    enum { VIEWS = %d, RANK = %d, CONSTANTS = %d, WIDTH = %d };\n", name,
                 nde_key_views(key), nde_key_rank(key), key->n_constants + 1, key->width);
    nde_text_add(text, "    typedef %s out_type;\n", nde_spellings[key->out_dtype].type);
    if (family->has_program)
        nde_write_program(text, key);
    if (family->write_members)
        family->write_members(text, key, name);
    nde_text_add(text, "};\n");

    for (int i = 0; i < NDE_MAX_KERNELS && family->kernels[i]; i++) {
        nde_text_add(text, "\nextern \"C\" __global__ void __launch_bounds__(NDE_BLOCK_THREADS");
        if (family->least_blocks)
            nde_text_add(text, ", %d", family->least_blocks);
        nde_text_add(text, ") %s_%s(const NDE_BY_ADDRESS ", name, family->kernels[i]);
        if (family->numbers)
            nde_text_add(text, "%s", family->numbers);
        else
            nde_text_add(text, "arguments<%s>", name);
        nde_text_add(text, " args)\n{\n    %s<%s>(args);\n}\n", family->kernels[i], name);
    }
}
