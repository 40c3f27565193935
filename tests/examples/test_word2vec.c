/* The word2vec example on small generated texts. */
#include "running.h"

#include <math.h>

enum { TOPIC_WORDS = 7, WIDTH = 8 };

/* The caller removes the folder, which then holds out.safetensors. */
static outcome run_on_text(const path *folder, const char *text, size_t size, const char *near, const char *least)
{
    path input = path_in(folder, "text"), output = path_in(folder, "out.safetensors");
    FILE *file = fopen(input.text, "wb");
    ck_assert(file && fwrite(text, 1, size, file) == size && fclose(file) == 0);
    return run_example("word2vec",
                       ARGUMENTS(input.text, "--output", output.text, "--epochs", "2", "--width", "8", "--min-count",
                                 least, near ? "--near" : NULL, near),
                       "");
}

static void expect_saved(const path *folder, const char *vocabulary, float *embedding, int n_words)
{
    nde_scope *s = nde_scope_open(NULL);
    nde_file *file = nde_file_open(s, path_in(folder, "out.safetensors").text, NULL);
    NDE_READ(s, nde_file_load(s, file, "embedding"), embedding, n_words * WIDTH);
    close_scope(s);
    ck_assert_str_eq(nde_file_metadata(file, "vocabulary"), vocabulary);
    nde_file_close(file);
}

static double cosine(const float *a, const float *b)
{
    double product = 0, a_squares = 0, b_squares = 0;
    for (int i = 0; i < WIDTH; i++) {
        product += a[i] * b[i];
        a_squares += a[i] * a[i];
        b_squares += b[i] * b[i];
    }
    return product / sqrt(a_squares * b_squares);
}

/* The first half of the text has the words a0 to a6, and the second b0 to b6. */
START_TEST(words_of_one_topic_end_up_together)
{
    enum { HALF = 50 * TOPIC_WORDS };
    char text[2 * HALF * 3 + 1], *end = text;
    for (int i = 0; i < 2 * HALF; i++)
        end += sprintf(end, "%c%d ", 'a' + i / HALF, i % TOPIC_WORDS);
    path folder = temp_folder();
    outcome result = run_on_text(&folder, text, strlen(text), "B3", "5");
    expect_success(&result);
    float rows[2 * TOPIC_WORDS][WIDTH];
    expect_saved(&folder, "a0\na1\na2\na3\na4\na5\na6\nb0\nb1\nb2\nb3\nb4\nb5\nb6\n", rows[0], COUNT(rows));
    remove_folder(&folder);

    for (int i = 0; i < COUNT(rows); i++)
        for (int j = 0; j < COUNT(rows); j++)
            ck_assert_int_eq(cosine(rows[i], rows[j]) > 0.8, i / TOPIC_WORDS == j / TOPIC_WORDS);
    const char *nearest = expect_output(&result, "near b3:");
    ck_assert_uint_eq(strspn(nearest, " b012456"), 3 * (TOPIC_WORDS - 1));

    /* With a context of zeros, each of six targets costs log 2. */
    ck_assert_double_eq_tol(strtod(expect_output(&result, "loss "), NULL), 6 * log(2), 0.05);
    ck_assert_double_lt(strtod(strstr(expect_output(&result, "100%"), "loss ") + 5, NULL), 3);
}
END_TEST

#define BYTES(text) text, sizeof(text) - 1

static const struct text_case {
    const char *text;
    size_t size;
    int n_words;        /* 0 if it is refused */
    const char *wanted; /* the vocabulary, or part of the error */
} text_cases[] = {
    {BYTES("\xef\xbb\xbfOne, two!\r\n\"TWO\" one: two; three"), 2, "two\none\n"},
    {BYTES("Caf\xc3\xa9 cafe\xcc\x81 don't\xc2\xa0"
           "Don't Stra\xc3\x9f"
           "e STRASSE"),
     3, "caf\xc3\xa9\ndon't\nstrasse\n"},
    {BYTES("天地天地天。"), 2, "天\n地\n"},
    {BYTES(""), 0, "the file is empty"},
    {BYTES("... !!! ... !!!"), 0, "fewer than two words occur 2 times"},
    {BYTES("onetwoonetwo"), 0, "fewer than two words"},
    {BYTES("one\ntwo\ncaf\xe9\n"), 0, "line 3 is not UTF-8"},
    {BYTES("\xff\xfeo\0n\0e\0"), 0, "line 1 is not UTF-8"},
    {BYTES("a a b b\n\0a"), 0, "line 2 is not UTF-8"},
};

START_TEST(small_text)
{
    const struct text_case *c = &text_cases[_i];
    path folder = temp_folder();
    outcome result = run_on_text(&folder, c->text, c->size, NULL, "2");
    float embedding[3 * WIDTH];
    if (c->n_words) {
        expect_success(&result);
        expect_saved(&folder, c->wanted, embedding, c->n_words);
    } else {
        expect_failure(&result, 1, c->wanted);
    }
    remove_folder(&folder);
}
END_TEST

START_TEST(refuses_bad_arguments)
{
    path folder = temp_folder(), output = path_in(&folder, "out.safetensors");
    outcome result = run_on_text(&folder, BYTES("a b"), "c", "1");
    expect_failure(&result, 1, "'c' is not a word");
    result = run_example("word2vec", ARGUMENTS(folder.text, "--output", output.text), "");
    expect_failure(&result, 1, "cannot read it: Is a directory");
    result = run_example("word2vec", ARGUMENTS("missing.txt", "--output", output.text), "");
    expect_failure(&result, 1, "missing.txt: cannot open it");
    result = run_example("word2vec", ARGUMENTS("missing.txt", "--output", "out.txt"), "");
    expect_failure(&result, 1, "must end in .safetensors");
    remove_folder(&folder);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_test(tc, words_of_one_topic_end_up_together);
    tcase_add_loop_test(tc, small_text, 0, COUNT(text_cases));
    tcase_add_test(tc, refuses_bad_arguments);
}
