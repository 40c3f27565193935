/* SciPy's sparse .npz files, against archives put together by hand. */
#include "io/scipy_bytes.h"
#include "support/notation.h"

/* clang-format off */
#define SHAPE(...) {"shape", "2,", LIST(__VA_ARGS__)}
#define DATA {"data", "3,", LIST(4, 5, 6)}

static const struct scipy_case {
    const char *format;
    scipy_member members[MOST_SCIPY_MEMBERS];
    const char *want; /* the dense array, or the cause */
} sound[] = {
    {"csr", {SHAPE(2, 3), DATA, {"indptr", "3,", LIST(0, 1, 3)}, {"indices", "3,", LIST(2, 1, 0)}},
     "i32[[0 0 4] [6 5 0]]"},
    {"csr", {SHAPE(1, 3), DATA, {"indptr", "2,", LIST(0, 1)}, {"indices", "3,", LIST(2, 9, 9)}}, "i32[[0 0 4]]"},
    {"csr", {{"shape", "1,", LIST(4)}, DATA, {"indptr", "2,", LIST(0, 3)}, {"indices", "3,", LIST(0, 1, 3)}},
     "i32[4 5 0 6]"},
    {"csc", {SHAPE(3, 2), DATA, {"indptr", "3,", LIST(0, 1, 3)}, {"indices", "3,", LIST(2, 1, 0)},
             {"_is_array", "", LIST(1)}}, "i32[[0 6] [0 5] [4 0]]"},
    {"coo", {SHAPE(2, 2), DATA, {"row", "3,", LIST(1, 0, 1)}, {"col", "3,", LIST(0, 1, 0)}}, "i32[[0 5] [10 0]]"},
    {"coo", {{"shape", "3,", LIST(2, 1, 2)}, {"data", "2,", LIST(4, 5)}, {"coords", "3,2", LIST(1, 0, 0, 0, 0, 1)}},
     "i32[[[0 5]] [[4 0]]]"},
    {"bsr", {SHAPE(2, 4), {"data", "2,1,2", LIST(1, 2, 3, 4)}, {"indptr", "3,", LIST(0, 1, 2)},
             {"indices", "2,", LIST(1, 0)}}, "i32[[0 0 1 2] [3 4 0 0]]"},
    {"dia", {SHAPE(2, 3), {"data", "2,4", LIST(1, 2, 3, 4, 5, 6, 7, 8)}, {"offsets", "2,", LIST(-1, 1)}},
     "i32[[0 6 0] [1 0 7]]"},
    {"dia", {SHAPE(1, 2), {"data", "0,1099511627776", EMPTY_LIST}, {"offsets", "0,", EMPTY_LIST}}, "i32[[0 0]]"},
}, bad[] = {
    {"csr", {SHAPE(2, 3), DATA, {"indptr", "3,", LIST(0, 4, 3)}, {"indices", "3,", LIST(2, 1, 0)}}, "do not climb"},
    {"csr", {SHAPE(2, 2), DATA, {"indptr", "3,", LIST(0, 1, 3)}, {"indices", "3,", LIST(2, 1, 0)}}, "out of range"},
    {"csc", {{"shape", "1,", LIST(4)}, DATA, {"indptr", "2,", LIST(0, 3)}, {"indices", "3,", LIST(0, 1, 3)}},
     "does not suit the format csc"},
    {"coo", {SHAPE(2, 2), DATA, {"row", "3,", LIST(0, 0, 0)}, {"col", "3,", LIST(0, 1, 2)}}, "out of range for axis 1"},
    {"coo", {SHAPE(2, 2), DATA, {"row", "3,", LIST(1, 1, 1)}, {"col", "3,", LIST(0, 1, -1)}}, "out of range for axis 1"},
    {"coo", {SHAPE(2, 2), DATA, {"row", "1,", LIST(1)}, {"col", "3,", LIST(0, 1, 0)}}, "the indices have shape (1)"},
    {"coo", {SHAPE(2, -2), DATA, {"row", "3,", LIST(0, 0, 0)}, {"col", "3,", LIST(0, 1, 0)}}, "negative"},
    {"coo", {SHAPE(2, 2), DATA, {"coords", "1,3", LIST(0, 0, 0)}}, "do not suit shape (2, 2)"},
    {"bsr", {SHAPE(1, 3), {"data", "1,1,2", LIST(1, 2)}, {"indptr", "2,", LIST(0, 1)}, {"indices", "1,", LIST(0)}},
     "do not tile"},
    {"bsr", {SHAPE(2, 2), {"data", "1,1,2", LIST(1, 2)}, {"indptr", "3,", LIST(0, 1, 1)}, {"indices", "1,", LIST(1)}},
     "out of range"},
    {"dia", {SHAPE(2, 3), DATA, {"offsets", "1,", LIST(0)}}, "but the diagonals (3)"},
    {"lil", {SHAPE(2, 3), DATA, {"offsets", "1,", LIST(0)}}, "not a sparse array"},
    {"dia", {SHAPE(2, 3), {"data", "1,1", LIST(1)}, {"offsets", "1,", LIST(0)}, {"labels", "", LIST(0)}},
     "not a sparse array"},
};
/* clang-format on */

START_TEST(loads)
{
    const bytes b = scipy_file(sound[_i].format, sound[_i].members);
    nde_scope *s = open_scope(NULL);
    nde_file *file = open_bytes(s, &b);

    nde_array *x = nde_file_load_scipy(s, file);

    expect_written(s, nde_to_dense(s, x), sound[_i].want);
    ck_assert_int_eq(nde_layout_of(x), strcmp(sound[_i].format, "csc") == 0 ? NDE_CSC : NDE_CSR);
    ck_assert_int_eq(nde_device_of(x), test_device());
    ck_assert_int_eq(nde_file_is_scipy(file), 1);
    ck_assert_ptr_nonnull(nde_file_load(s, file, "data"));
    nde_file_close(file);
    close_scope(s);
}
END_TEST

START_TEST(a_bad_structure_is_the_files_fault)
{
    const bytes b = scipy_file(bad[_i].format, bad[_i].members);
    nde_scope *s = open_scope(NULL);
    nde_file *file = open_bytes(s, &b);
    expect_refusal(s, nde_file_load_scipy(s, file), NDE_ERROR_FORMAT, bad[_i].want);
    nde_file_close(file);
    close_scope(s);
}
END_TEST

void add_tests(TCase *tc)
{
    tcase_add_loop_test(tc, loads, 0, COUNT(sound));
    tcase_add_loop_test(tc, a_bad_structure_is_the_files_fault, 0, COUNT(bad));
}
