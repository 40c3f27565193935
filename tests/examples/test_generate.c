/* The generate example, on a tiny random model and, if it is at hand, on SmolLM2. */
#include "tiny_llama.h"

static path folder;

static void make_folder(void)
{
    folder = temp_folder();
    make_weights();
    write_weights(&folder, NDE_BFLOAT16);
    write_config(&folder, NULL);
    write_tokenizer(&folder, NULL);
}

static void drop_folder(void)
{
    remove_folder(&folder);
}

#define GENERATE(...) run_example("generate", ARGUMENTS(folder.text, __VA_ARGS__), "")

typedef struct tokens {
    int ids[STEPS], n_prompt, count;
} tokens;

static tokens ids_in(const outcome *result)
{
    expect_success(result);
    tokens t = {0};
    for (char *at = (char *)result->output; at[0] && at[1]; t.n_prompt = *at == '\n' && at[1] ? t.count : t.n_prompt) {
        ck_assert_int_lt(t.count, STEPS);
        t.ids[t.count++] = (int)strtol(at, &at, 10);
    }
    return t;
}

#define IDS_FOR(...) ids_in((outcome[]){GENERATE("--ids", __VA_ARGS__)})

static void reference_shares(int step, int id, double temperature, double shares[IDS])
{
    double total = 0;
    reference_logits(step, id, shares);
    for (int i = 0; i < IDS; i++)
        total += shares[i] = exp(shares[i] / temperature);
    for (int i = 0; i < IDS; i++)
        shares[i] /= total;
}

static void write_file(const char *name, const char *text)
{
    const path file = path_in(&folder, name);
    FILE *stream = fopen(file.text, "w");
    ck_assert(stream && fputs(text, stream) >= 0 && fclose(stream) == 0);
}

/* Capitals, which are a token each. */
static const char *long_text(int length)
{
    static char text[2 * STEPS + 64];
    unsigned short state[3] = {4, 5, 6};
    for (int i = 0; i < length; i++)
        text[i] = (char)('A' + nrand48(state) % 26);
    text[length] = '\0';
    return text;
}

/* ---- The model ---- */

static const struct model_case {
    nde_dtype dtype;
    int prompt_length;
    bool is_untied;
    const char *config;
    double slowing[DEPTH / 2];
} models[] = {
    {NDE_BFLOAT16, 1, false, NULL, {1, 1, 1, 1}},
    {NDE_FLOAT16, 300, false, NULL, {1, 1, 1, 1}},
    {NDE_FLOAT32, 9, true, "{'tie_word_embeddings': false}", {1, 1, 1, 1}},
    /* The pairs turn 10.2, 3.2, 1.02 and 0.32 times in 64 steps. */
    {NDE_BFLOAT16,
     40,
     false,
     "{'rope_theta': null, 'rope_parameters': {'rope_type': 'llama3', 'rope_theta': 100, 'factor': 8,"
     "'low_freq_factor': 1, 'high_freq_factor': 4, 'original_max_position_embeddings': 64}}",
     {1, 1.293974, 7.667417, 8}},
};

START_TEST(greedy_tokens_match_the_reference)
{
    const struct model_case *c = &models[_i];
    tiny.is_untied = c->is_untied;
    memcpy(tiny.slowing, c->slowing, sizeof tiny.slowing);
    write_weights(&folder, c->dtype);
    write_config(&folder, c->config);
    const tokens t = IDS_FOR(long_text(c->prompt_length), "--raw", "--max-tokens", "30");
    ck_assert_int_eq(t.n_prompt, c->prompt_length);
    ck_assert_int_eq(t.count, t.n_prompt + 30 < STEPS ? t.n_prompt + 30 : STEPS);
    for (int step = 0; step + 1 < t.count; step++) {
        double logits[IDS];
        reference_logits(step, t.ids[step], logits);
        for (int id = 0; step + 1 >= t.n_prompt && id < IDS; id++)
            ck_assert_msg(logits[id] < logits[t.ids[step + 1]] + 1e-4, "step %d: %d is likelier", step, id);
    }
}
END_TEST

START_TEST(perplexity_at_each_width)
{
    static const struct {
        const char *bits;
        double least, most;
    } widths[] = {{"16", 0, 1e-5}, {"8", 1e-5, 0.01}, {"4", 1e-3, 0.1}};
    const char *text = long_text(2 * STEPS + 50);
    write_file("text", text);
    double loss = 0;
    for (int i = 0; i < 2 * STEPS; i++) {
        double shares[IDS];
        reference_shares(i % STEPS, text[i], 1, shares);
        loss -= i % STEPS >= STEPS / 2 && i % STEPS < STEPS - 1 ? log(shares[(int)text[i + 1]]) : 0;
    }
    const path file = path_in(&folder, "text");
    const outcome result = GENERATE("--perplexity", file.text, "--bits", widths[_i].bits);
    expect_success(&result);
    expect_output(&result, " on 318 tokens");
    const double error = fabs(log(strtod(expect_output(&result, "perplexity "), NULL)) - loss / 318);
    ck_assert_msg(error >= widths[_i].least && error <= widths[_i].most, "off by %g", error);
}
END_TEST

START_TEST(stops_at_an_end_token)
{
    const tokens all = IDS_FOR("AB", "--raw", "--max-tokens", "6", "--temperature", "9");
    char ends[64];
    snprintf(ends, sizeof ends, "{'eos_token_id': [269, %d]}", all.ids[4]);
    write_json(&folder, _i ? "generation_config.json" : "ignored.json", json_object(), ends);
    write_config(&folder, _i ? "{'eos_token_id': 268}" : ends);
    ck_assert_int_eq(IDS_FOR("AB", "--raw", "--max-tokens", "6", "--temperature", "9").count, 5);
    ck_assert_int_eq(IDS_FOR("AB", "--raw", "--max-tokens", "6", "--temperature", "9", "--ignore-end").count, 8);
}
END_TEST

/* ---- Sampling ---- */

static const struct sampling_case {
    const char *option, *value;
    double temperature, top_p;
    int top_k;
} samplings[] = {{"--temperature", "0.5", 0.5, 1, IDS},
                 {"--temperature", "2", 2, 1, IDS},
                 {"--top-k", "3", 1, 1, 3},
                 {"--top-p", "0.3", 1, 0.3, IDS}};

/* Each token must be allowed, and their ranks must add up to what the distribution predicts. */
START_TEST(samples_follow_their_distribution)
{
    const struct sampling_case *c = &samplings[_i];
    const bool is_brief = test_device() == NDE_CUDA; /* the stand-in is slow */
    const tokens t = IDS_FOR("A", "--raw", "--seed", "7", c->option, c->value, "--max-tokens", is_brief ? "19" : "999");
    double excess = 0, variance = 0;
    for (int step = 0; step + 1 < t.count; step++) {
        double shares[IDS], total = 0, mean = 0, square = 0;
        reference_shares(step, t.ids[step], c->temperature, shares);
        for (int id = 0; id < IDS; id++) {
            double rank = 0, likelier = 0;
            for (int other = 0; other < IDS; other++) {
                rank += shares[other] > shares[id];
                likelier += shares[other] > shares[id] ? shares[other] : 0;
            }
            const double share = rank < c->top_k && likelier < c->top_p ? shares[id] : 0;
            if (id == t.ids[step + 1]) {
                ck_assert_msg(share > 0, "step %d drew rank %g", step, rank);
                excess += rank;
            }
            total += share, mean += share * rank, square += share * rank * rank;
        }
        excess -= mean / total;
        variance += square / total - pow(mean / total, 2);
    }
    ck_assert_int_eq(t.count, is_brief ? 20 : STEPS);
    ck_assert_double_lt(fabs(excess), 4 * sqrt(variance));
}
END_TEST

START_TEST(the_seed_decides)
{
    const outcome first = GENERATE("A", "--max-tokens", "20", "--seed", "0");
    ck_assert_str_eq(first.output, GENERATE("A", "--max-tokens", "20", "--temperature", "1").output);
    ck_assert_str_ne(first.output, GENERATE("A", "--max-tokens", "20", "--seed", "1").output);
    ck_assert_str_eq(GENERATE("A", "--max-tokens", "9").output,
                     GENERATE("A", "--max-tokens", "9", "--temperature", "1e-300", "--top-p", "1e-300").output);
}
END_TEST

/* ---- Text ---- */

#define CHAT_ML(system)                                                                                                \
    "{% for message in messages %}" system "{{'<|im_start|>' + message['role'] + '\n' + message['content'] + "         \
    "'<|im_end|>' + '\n'}}{% endfor %}{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}"
#define USUAL                                                                                                          \
    "{% if loop.first and messages[0]['role'] != 'system' %}{{ '<|im_start|>system\nS<|im_end|>\n' }}{% endif %}"
#define SYSTEM(c) START, 's', 'y', 's', 't', 'e', 'm', '\n', c, END, '\n'
#define USER(c) START, 'u', 's', 'e', 'r', '\n', c, END, '\n', START, 'a', 's', 's', 'i', 's', 't', 'a', 'n', 't', '\n'

static const struct prompt_case {
    const char *words[3], *changes, *template;
    int ids[40];
} prompts[] = {
    {{"--raw", "hello  w12 aaaaa bell"},
     .ids = {HELL, 'o', ' ', SPACE_W, '1', '2', ' ', AA, AA, 'a', ' ', 'b', EL, 'l'}},
    {{"--raw", "h<x>e<|im_end|>"}, .ids = {'h', ADDED, 'e', '<', '|', 'i', 'm', '_', 'e', 'n', 'd', '|', '>'}},
    {{"--raw", "\xc3\xad\xc2\xa0\x7f'll"}, .ids = {0xC3, 0xAD, 0xC2, 0xA0, 0x7F, '\'', LL}},
    {{"--raw", "--", "--help"}, .ids = {'-', '-', HE, 'l', 'p'}},
    {{"--raw", "xyz12"},
     "{'model': {'ignore_merges': true}, 'pre_tokenizer': {'type': 'ByteLevel'}, 'post_processor': {'type':"
     "'TemplateProcessing', 'single': [{'SpecialToken': {'id': 's'}}, {'Sequence': {}}],"
     "'special_tokens': {'s': {'ids': [264]}}}}",
     .ids = {START, WHOLE, ONE_TWO}},
    {{"U"}, .ids = {USER('U')}},
    {{"U"}, .template = CHAT_ML(""), .ids = {USER('U')}},
    {{"U"}, .template = CHAT_ML(USUAL), .ids = {SYSTEM('S'), USER('U')}},
    {{"U", "--system", "T"}, .template = CHAT_ML(USUAL), .ids = {SYSTEM('T'), USER('U')}},
};

START_TEST(tokenizes)
{
    const struct prompt_case *c = &prompts[_i];
    write_tokenizer(&folder, c->changes);
    if (c->template)
        write_json(&folder, "tokenizer_config.json", json_pack("{ss}", "chat_template", c->template), NULL);
    tokens t = IDS_FOR("--max-tokens", "1", c->words[0], c->words[1], c->words[2]);
    t.ids[t.n_prompt] = 0;
    for (int i = 0; i < COUNT(c->ids); i++)
        ck_assert_msg(t.ids[i] == c->ids[i], "token %d is %d, not %d", i, t.ids[i], c->ids[i]);
}
END_TEST

/* By Unicode's table of well-formed sequences: the length of a character, or minus that of a broken one. */
static int character_at(const unsigned char *at)
{
    const int length = *at < 0x80 ? 1 : *at < 0xC2 || *at > 0xF4 ? -1 : *at < 0xE0 ? 2 : *at < 0xF0 ? 3 : 4;
    for (int i = 1; i < length; i++) {
        const int lead = i == 1 ? *at : 0;
        if (at[i] < (lead == 0xE0   ? 0xA0
                     : lead == 0xF0 ? 0x90
                                    : 0x80) ||
            at[i] > (lead == 0xED   ? 0x9F
                     : lead == 0xF4 ? 0x8F
                                    : 0xBF))
            return -i;
    }
    return length;
}

START_TEST(prints_whole_characters)
{
    const tokens t = IDS_FOR("A", "--raw", "--temperature", "100");
    char bytes[4 * STEPS] = "", *end = bytes;
    for (int i = 1; i < t.count; i++) {
        if (t.ids[i] < HE)
            *end++ = (char)t.ids[i];
        else if (t.ids[i] < N_TOKENS)
            end = stpcpy(end, token_texts[t.ids[i] - HE]);
    }
    *end++ = '\n';
    const outcome result = GENERATE("A", "--raw", "--temperature", "100");
    const char *printed = result.output;
    int n_wide = 0;
    for (const char *at = bytes; at < end;) {
        const int length = character_at((const unsigned char *)at), shown = length < 0 ? 3 : length;
        ck_assert_mem_eq(printed, length < 0 ? "\xef\xbf\xbd" : at, (size_t)shown);
        printed += shown, at += abs(length), n_wide += length > 1;
    }
    ck_assert(n_wide > 0 && !*printed);
}
END_TEST

/* ---- Refusals ---- */

static const struct bad_folder {
    const char *text, *config, *tokenizer, *file, *contents;
} bad_folders[] = {
    {"model_type = \"qwen2\" is not implemented", .config = "{'model_type': 'qwen2'}"},
    {"hidden_act = \"gelu\"", .config = "{'hidden_act': 'gelu'}"},
    {"attention_bias = true", .config = "{'attention_bias': true}"},
    {"rope_scaling = {\"type\":\"yarn\"}", .config = "{'rope_scaling': {'type': 'yarn'}}"},
    {"partial_rotary_factor = 0.5", .config = "{'partial_rotary_factor': 0.5}"},
    {"rope_theta must be a number above 0", .config = "{'rope_theta': 'x'}"},
    {"num_hidden_layers must be a whole number from 1 to 256", .config = "{'num_hidden_layers': 1000}"},
    {"must divide num_attention_heads", .config = "{'num_key_value_heads': 3}"},
    {"head_dim must be even", .config = "{'head_dim': null}"},
    {"model.layers.2.input_layernorm.weight", .config = "{'num_hidden_layers': 3}"},
    {"model.layers.1.input_layernorm.weight is not part", .config = "{'num_hidden_layers': 1}"},
    {"lm_head.weight", .config = "{'tie_word_embeddings': false}"},
    {"gate_proj.weight has extent 40, but config.json says 41", .config = "{'intermediate_size': 41}"},
    {"id is not from 0 to 259", .config = "{'vocab_size': 260}"},
    {"type = \"Unigram\"", .tokenizer = "{'model': {'type': 'Unigram'}}"},
    {"byte_fallback = true", .tokenizer = "{'model': {'byte_fallback': true}}"},
    {"normalizer = {\"type\":\"NFC\"}", .tokenizer = "{'normalizer': {'type': 'NFC'}}"},
    {"ByteLevel must be the last step", .tokenizer = "{'pre_tokenizer': null}"},
    {"add_prefix_space", .tokenizer = "{'pre_tokenizer': {'type': 'ByteLevel', 'add_prefix_space': true}}"},
    {"pattern = {\"Regex\":\"a*\"}",
     .tokenizer = "{'pre_tokenizer': {'pretokenizers': [{'type': 'Split', 'behavior': 'Isolated',"
                  "'pattern': {'Regex': 'a*'}}, {'type': 'ByteLevel'}]}}"},
    {"merge 1 is not two tokens", .tokenizer = "{'model': {'merges': ['a a', 'a b']}}"},
    {"merge 0 is not two tokens", .tokenizer = "{'model': {'merges': [7]}}"},
    {"lacks <|im_start|>", .tokenizer = "{'added_tokens': []}"},
    {"chat_template is not implemented", .file = "chat_template.jinja", .contents = "{{ messages }}"},
    {"config.json: line 1", .file = "config.json", .contents = "{"},
    {"tokenizer.json: not a JSON object", .file = "tokenizer.json", .contents = "[]"},
    {"model.safetensors", .file = "model.safetensors", .contents = "weights"},
};

START_TEST(refuses_bad_folders)
{
    const struct bad_folder *c = &bad_folders[_i];
    write_config(&folder, c->config);
    write_tokenizer(&folder, c->tokenizer);
    if (c->file)
        write_file(c->file, c->contents);
    const outcome result = GENERATE("A");
    expect_failure(&result, 1, c->text);
    ck_assert_str_eq(result.output, "");
}
END_TEST

START_TEST(refuses_bad_weights)
{
    tiny.values[DOWN][0] = NAN;
    write_weights(&folder, _i ? NDE_FLOAT32 : NDE_INT8);
    const outcome result = GENERATE("A", "--bits", _i == 2 ? "4" : "16");
    expect_failure(&result, 1, _i ? "output is not finite" : "embed_tokens.weight is int8");
}
END_TEST

static const struct bad_command {
    const char *words[4];
    int status;
    const char *text;
} bad_commands[] = {
    {{NULL}, 2, "PROMPT is missing"},
    {{"A", "--bits", "5"}, 2, "--bits must be 16, 8 or 4, not '5'"},
    {{"A", "--temperature", "nan"}, 2, "--temperature must be a number of at least 0"},
    {{"A", "--top-p", "0"}, 2, "--top-p must be a number above 0"},
    {{"A", "--top-p", "1.5"}, 2, "--top-p must be at most 1"},
    {{"A", "--seed", "-1"}, 2, "--seed must be a whole number of at least 0"},
    {{"A", "--max-tokens"}, 2, "--max-tokens needs a value"},
    {{"A", "--raw", "--system", "S"}, 1, "--system needs the chat format"},
    {{"", "--raw"}, 1, "the prompt has no tokens"},
    {{"\xff"}, 1, "not UTF-8"},
    {{"--perplexity", "missing.txt"}, 1, "missing.txt: No such file"},
    {{"--perplexity", "/dev/null"}, 1, "too few tokens"},
};

START_TEST(refuses_bad_commands)
{
    const struct bad_command *c = &bad_commands[_i];
    const outcome result = GENERATE(c->words[0], c->words[1], c->words[2], c->words[3]);
    expect_failure(&result, c->status, c->text);
}
END_TEST

START_TEST(refuses_too_long_a_prompt)
{
    const outcome result = GENERATE(long_text(STEPS), "--raw");
    expect_failure(&result, 1, "320 tokens, but the model takes at most 320");
}
END_TEST

/* ---- The real model. The answer is that of transformers, in float32. ---- */

START_TEST(smollm2_answers_as_transformers_does)
{
    const outcome result =
        run_example("generate", ARGUMENTS(getenv("NDE_TEST_SMOLLM2"), "What is the capital of France?"), "");
    expect_success(&result);
    ck_assert_str_eq(result.output, "The capital of France is Paris.\n");
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_checked_fixture(tc, make_folder, drop_folder);
    tcase_add_loop_test(tc, greedy_tokens_match_the_reference, 0, COUNT(models));
    tcase_add_loop_test(tc, perplexity_at_each_width, 0, 3);
    tcase_add_loop_test(tc, samples_follow_their_distribution, 0, COUNT(samplings));
    tcase_add_loop_test(tc, refuses_bad_weights, 0, 3);
    if (test_device() != NDE_CPU)
        return; /* the rest is the host's work, or too much for the stand-in */
    tcase_add_loop_test(tc, stops_at_an_end_token, 0, 2);
    tcase_add_test(tc, the_seed_decides);
    tcase_add_loop_test(tc, tokenizes, 0, COUNT(prompts));
    tcase_add_test(tc, prints_whole_characters);
    tcase_add_loop_test(tc, refuses_bad_folders, 0, COUNT(bad_folders));
    tcase_add_loop_test(tc, refuses_bad_commands, 0, COUNT(bad_commands));
    tcase_add_test(tc, refuses_too_long_a_prompt);
    if (getenv("NDE_TEST_SMOLLM2"))
        tcase_add_test(tc, smollm2_answers_as_transformers_does);
    else
        puts("skipped: NDE_TEST_SMOLLM2 does not name a folder with HuggingFaceTB/SmolLM2-135M-Instruct");
}
