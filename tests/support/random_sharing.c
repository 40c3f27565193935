#include "support/random_sharing.h"

#include <stdlib.h>
#include <string.h>

static void end_loan(struct loan *loan)
{
    nde_dlpack_delete(loan->tensor);
    nde_release(loan->array);
    *loan = (struct loan){0};
}

void end_loans(other_owner *owner)
{
    for (int i = 0; i < N_LOANS; i++)
        end_loan(&owner->loans[i]);
}

static uint32_t roll_flags(dice *d)
{
    return one_in(d, 2) ? NDE_ASYNC : 0;
}

static void borrow(struct loan *loan, nde_scope *s, dice *d, nde_array *x)
{
    end_loan(loan);
    loan->tensor = nde_to_dlpack(s, x, -1, roll_flags(d));
    loan->array = loan->tensor ? nde_retain(x) : NULL;
}

static void delete_tensor(void *tensor)
{
    nde_dlpack_delete(tensor);
}

/* It comes back as a view, or as another storage on the same memory. */
static nde_array *hand_back(nde_scope *s, dice *d, nde_array *x)
{
    struct DLManagedTensorVersioned *tensor = nde_to_dlpack(s, x, -1, roll_flags(d));
    if (!tensor)
        return NULL;
    uint32_t flags = roll_flags(d);
    if (nde_device_of(x) != NDE_CPU || one_in(d, 3))
        return nde_from_dlpack(s, tensor, -1, flags);
    flags |= (nde_is_read_only(x) ? NDE_READ_ONLY : 0) | (one_in(d, 2) ? NDE_HELD : 0);
    return nde_wrap_strided(s, nde_dlpack_data(tensor), nde_dtype_of(x), nde_shape(x), nde_strides(x), nde_ndim(x),
                            flags, delete_tensor, tensor);
}

static nde_array *lend_own_memory(nde_scope *s, dice *d, nde_array *x)
{
    void *memory = calloc((size_t)nde_size(x) + 1, (size_t)nde_dtype_size(nde_dtype_of(x)));
    nde_array *lent =
        nde_wrap(s, memory, nde_size(x), nde_dtype_of(x), nde_shape(x), nde_ndim(x), roll_flags(d), free, memory);
    nde_assign(s, lent, x);
    return lent;
}

static void look_and_write(other_owner *owner, const struct loan *loan, nde_scope *s)
{
    nde_array *a = loan->array;
    nde_wait(s, a);
    if (nde_device_of(a) != NDE_CPU || nde_size(a) == 0)
        return;
    unsigned char *bytes = nde_dlpack_data(loan->tensor);
    const size_t count = (size_t)nde_dtype_size(nde_dtype_of(a)) * (nde_is_contiguous(a) ? (size_t)nde_size(a) : 1);
    for (size_t i = 0; i < count; i++)
        owner->seen = owner->seen * 31 + bytes[i];
    if (!nde_is_read_only(a))
        bytes[0] ^= 1;
}

static void write_out_of_range(nde_scope *s, nde_array *a)
{
    if (nde_ndim(a) > 0)
        nde_put(s, a, nde_full(s, nde_int(s, nde_shape(a)[0]), NDE_INT64, NDE_SHAPE(1)), nde_bool(s, true), 0);
}

nde_array *share_at_random(other_owner *owner, nde_scope *s, dice *d, nde_array *x)
{
    struct loan *loan = &owner->loans[roll(d, N_LOANS)];
    const int64_t action = roll(d, 10);
    if (!x)
        return NULL;
    if (action < 2)
        return hand_back(s, d, x);
    if (action == 2 && nde_device_of(x) == NDE_CPU)
        return lend_own_memory(s, d, x);
    if (!loan->tensor)
        borrow(loan, s, d, x);
    else if (action < 5)
        end_loan(loan);
    else if (action == 5)
        write_out_of_range(s, loan->array);
    else if (action == 6)
        return hand_back(s, d, random_view(s, d, loan->array));
    else
        look_and_write(owner, loan, s);
    return NULL;
}
