#include "ops/rows/rows.h"

static const row *const tables[] = {by_name_rows, creation_rows, elementwise_rows, indexing_rows,
                                    joining_rows, linalg_rows,   model_rows,       reduction_rows,
                                    sorting_rows, view_rows,     writing_rows};

const row *row_at(int position)
{
    for (int i = 0; i < COUNT(tables); i++)
        for (const row *r = tables[i]; r->call; r++)
            if (position-- == 0)
                return r;
    return NULL;
}

int row_count(void)
{
    int count = 0;
    while (row_at(count))
        count++;
    return count;
}
