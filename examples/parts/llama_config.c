/* Reading config.json, and refusing what llama.c does not implement. The defaults are those of transformers. */
#include "command.h"
#include "folder.h"
#include "llama.h"

#include <inttypes.h>
#include <math.h>

#define FILE_NAME "config.json"

/* Steps are counted in float32. */
enum { REQUIRED = 0, MOST_EXTENT = 1 << 24 };

static bool read_count(const json_t *object, const char *key, int64_t otherwise, int64_t most, int64_t *count)
{
    *count = setting(object, key) ? json_integer_value(setting(object, key)) : otherwise;
    if (*count >= 1 && *count <= most)
        return true;
    complain(FILE_NAME ": %s must be a whole number from 1 to %" PRId64, key, most);
    return false;
}

static bool read_real(const json_t *object, const char *key, double otherwise, double *real)
{
    *real = setting(object, key) ? json_number_value(setting(object, key)) : otherwise;
    return *real > 0 || complain(FILE_NAME ": %s must be a number above 0", key);
}

/* Llama 3 slows the pairs that turn few times within the length that it first learned, and blends those between. */
static bool slow_long_waves(llama_config *c, const json_t *rope, double factor)
{
    double few = 0, many = 0, length = 0;
    if (!read_real(rope, "low_freq_factor", REQUIRED, &few) || !read_real(rope, "high_freq_factor", REQUIRED, &many) ||
        !read_real(rope, "original_max_position_embeddings", REQUIRED, &length))
        return false;
    if (many <= few)
        return complain(FILE_NAME ": high_freq_factor must be above low_freq_factor");
    for (int64_t i = 0; i < c->depth / 2; i++) {
        const double turns = length * c->frequencies[i] / (2 * M_PI);
        const double kept = fmin(fmax((turns - few) / (many - few), 0), 1);
        c->frequencies[i] *= (float)(kept + (1 - kept) / factor);
    }
    return true;
}

static bool read_frequencies(llama_config *c, const json_t *root)
{
    const char *name = setting(root, "rope_scaling") ? "rope_scaling" : "rope_parameters";
    const json_t *rope = setting(root, name);
    const char *kind = setting(rope, "rope_type") ? "rope_type" : "type";
    double base = 0, factor = 0;
    for (const json_t *const *in = (const json_t *[]){root, rope, NULL}; *in; in++)
        if (setting(*in, "partial_rotary_factor") && json_number_value(setting(*in, "partial_rotary_factor")) != 1)
            return refuse_setting(FILE_NAME, *in, "partial_rotary_factor");
    if (!read_real(setting(rope, "rope_theta") ? rope : root, "rope_theta", 10000, &base))
        return false;
    for (int64_t i = 0; i < c->depth / 2; i++)
        c->frequencies[i] = 1 / powf((float)base, (float)(2 * i) / (float)c->depth);
    if (!rope || setting_is(rope, kind, "default"))
        return true;
    if (!setting_is(rope, kind, "llama3"))
        return refuse_setting(FILE_NAME, root, name);
    return read_real(rope, "factor", REQUIRED, &factor) && slow_long_waves(c, rope, factor);
}

/* One id or a list, which replaces what was known. */
static bool read_ends(llama_config *c, const char *file, const json_t *root)
{
    const json_t *ends = setting(root, "eos_token_id");
    if (!ends)
        return true;
    c->n_ends = json_is_array(ends) ? (int64_t)json_array_size(ends) : 1;
    for (int64_t i = 0; i < c->n_ends; i++) {
        const json_t *id = json_is_array(ends) ? json_array_get(ends, (size_t)i) : ends;
        if (i == LLAMA_MAX_ENDS || !json_is_integer(id))
            return refuse_setting(file, root, "eos_token_id");
        c->ends[i] = json_integer_value(id);
    }
    return true;
}

static bool check_architecture(const json_t *root)
{
    static const char *const unset[] = {
        "attention_bias", "mlp_bias", "rope_interleaved", "sliding_window", "quantization_config", "auto_map", NULL};
    if (!setting_is(root, "model_type", "llama"))
        return refuse_setting(FILE_NAME, root, "model_type");
    if (setting(root, "hidden_act") && !setting_is(root, "hidden_act", "silu"))
        return refuse_setting(FILE_NAME, root, "hidden_act");
    return require_unset(FILE_NAME, root, unset);
}

static bool read_sizes(llama_config *c, const json_t *root)
{
    if (!read_count(root, "vocab_size", REQUIRED, MOST_EXTENT, &c->n_ids) ||
        !read_count(root, "hidden_size", REQUIRED, MOST_EXTENT, &c->width) ||
        !read_count(root, "intermediate_size", REQUIRED, MOST_EXTENT, &c->inner_width) ||
        !read_count(root, "num_hidden_layers", REQUIRED, LLAMA_MAX_LAYERS, &c->n_layers) ||
        !read_count(root, "num_attention_heads", REQUIRED, MOST_EXTENT, &c->n_heads) ||
        !read_count(root, "num_key_value_heads", c->n_heads, MOST_EXTENT, &c->n_kv_heads) ||
        !read_count(root, "head_dim", c->width / c->n_heads, LLAMA_MAX_DEPTH, &c->depth) ||
        !read_count(root, "max_position_embeddings", 2048, MOST_EXTENT, &c->max_steps))
        return false;
    if (c->n_heads % c->n_kv_heads != 0)
        return complain(FILE_NAME ": num_key_value_heads must divide num_attention_heads");
    return c->depth % 2 == 0 || complain(FILE_NAME ": head_dim must be even");
}

bool llama_read_config(llama_config *config, const char *folder)
{
    static const char generation[] = "generation_config.json";
    json_t *root = read_json(folder, FILE_NAME);
    *config = (llama_config){.is_tied = json_is_true(setting(root, "tie_word_embeddings"))};
    bool ok = root && check_architecture(root) && read_sizes(config, root) &&
              read_real(root, "rms_norm_eps", 1e-6, &config->epsilon) && read_frequencies(config, root) &&
              read_ends(config, FILE_NAME, root);
    json_decref(root);
    if (!ok || !folder_has(folder, generation))
        return ok;
    root = read_json(folder, generation);
    ok = root && read_ends(config, generation, root);
    json_decref(root);
    return ok;
}
