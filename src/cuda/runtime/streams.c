#include "cuda/runtime/streams.h"

bool nde_create_event(nde_cu_event *event, nde_error *error)
{
    return NDE_CU(error, cuEventCreate, event, NDE_CU_EVENT_BLOCKING_SYNC | NDE_CU_EVENT_DISABLE_TIMING);
}

bool nde_streams_create(nde_streams *streams, nde_error *error)
{
    for (int i = 0; i < NDE_N_STREAMS; i++)
        if (!NDE_CU(error, cuStreamCreate, &streams->of[i].handle, NDE_CU_STREAM_NON_BLOCKING))
            return false;
    return true;
}

void nde_streams_drain(const nde_streams *streams)
{
    for (int i = 0; i < NDE_N_STREAMS && streams->of[i].handle; i++)
        nde_cu.cuStreamSynchronize(streams->of[i].handle);
}

void nde_streams_destroy(nde_streams *streams)
{
    for (nde_stream *stream = streams->of; stream < streams->of + NDE_N_STREAMS && stream->handle; stream++) {
        nde_cu.cuStreamSynchronize(stream->handle);
        if (stream->solver)
            stream->end_solver(stream->solver);
        if (stream->cublas)
            nde_cublas.cublasDestroy_v2(stream->cublas);
        for (int i = 0; i < NDE_MILESTONES; i++)
            if (stream->milestones[i].event)
                nde_cu.cuEventDestroy_v2(stream->milestones[i].event);
        nde_cu.cuStreamDestroy_v2(stream->handle);
    }
}

static bool uses_an_alias(const nde_uses *uses)
{
    for (int i = 0; i < uses->n_read; i++)
        if (uses->read[i] && ((const nde_gpu_buffer *)uses->read[i])->is_alias)
            return true;
    return uses->written && ((const nde_gpu_buffer *)uses->written)->is_alias;
}

/* The newest work on each stream that conflicts with `uses`. */
static void find_conflicts(uint64_t conflicts[NDE_N_STREAMS], const nde_streams *streams, const nde_uses *uses)
{
    const nde_gpu_buffer *written = (const nde_gpu_buffer *)uses->written;
    for (int i = 0; i < NDE_N_STREAMS; i++)
        conflicts[i] = written ? written->used[i] : 0;
    for (int i = 0; i < uses->n_further; i++) {
        const uint64_t *used = ((const nde_gpu_buffer *)uses->further[i])->used;
        for (int stream = 0; stream < NDE_N_STREAMS; stream++)
            conflicts[stream] = used[stream] > conflicts[stream] ? used[stream] : conflicts[stream];
    }
    for (int i = 0; i < uses->n_read; i++) {
        const nde_gpu_buffer *read = (const nde_gpu_buffer *)uses->read[i];
        if (read && read->written > conflicts[read->writer])
            conflicts[read->writer] = read->written;
    }
    if (uses_an_alias(uses))
        for (int i = 0; i < NDE_N_STREAMS; i++)
            if (streams->used_aliases[i] > conflicts[i])
                conflicts[i] = streams->used_aliases[i];
}

/* Work that must follow a stream's newest goes behind it, with no event. Other long work takes the stream
 * that has rested longest. Short work stays on the last one, as an event would cost more than it gained. */
int nde_streams_choose(nde_streams *streams, const nde_uses *uses)
{
    uint64_t conflicts[NDE_N_STREAMS];
    find_conflicts(conflicts, streams, uses);
    int follows = -1, oldest = 0, newest = 0;
    for (int i = 0; i < NDE_COMPUTE_STREAMS; i++) {
        const nde_stream *stream = &streams->of[i];
        if (conflicts[i] == stream->given && conflicts[i] > stream->ended &&
            (follows < 0 || stream->last_chosen > streams->of[follows].last_chosen))
            follows = i;
        oldest = stream->last_chosen < streams->of[oldest].last_chosen ? i : oldest;
        newest = stream->last_chosen > streams->of[newest].last_chosen ? i : newest;
    }
    int chosen = follows >= 0 ? follows : uses->is_long ? oldest : newest;
    streams->of[chosen].last_chosen = ++streams->n_choices;
    return chosen;
}

const nde_milestone *nde_stream_milestone(nde_stream *stream, uint64_t number, nde_error *error)
{
    for (unsigned i = 0; i < NDE_MILESTONES; i++) {
        const nde_milestone *milestone = &stream->milestones[(stream->next_milestone + i) % NDE_MILESTONES];
        if (milestone->number >= number)
            return milestone;
    }
    /* Someone may still be waiting on the oldest event. Recording it again can only make them wait longer. */
    nde_milestone *milestone = &stream->milestones[stream->next_milestone];
    if ((!milestone->event && !nde_create_event(&milestone->event, error)) ||
        !NDE_CU(error, cuEventRecord, milestone->event, stream->handle))
        return NULL;
    milestone->number = stream->given;
    stream->next_milestone = (stream->next_milestone + 1) % NDE_MILESTONES;
    return milestone;
}

bool nde_streams_order(nde_streams *streams, int stream, const nde_uses *uses, nde_error *error)
{
    nde_stream *own = &streams->of[stream];
    uint64_t conflicts[NDE_N_STREAMS];
    find_conflicts(conflicts, streams, uses);
    for (int i = 0; i < NDE_N_STREAMS; i++) {
        if (i == stream || conflicts[i] <= own->awaited[i] || conflicts[i] <= streams->of[i].ended)
            continue;
        const nde_milestone *milestone = nde_stream_milestone(&streams->of[i], conflicts[i], error);
        if (!milestone || !NDE_CU(error, cuStreamWaitEvent, own->handle, milestone->event, 0))
            return false;
        own->awaited[i] = milestone->number;
    }
    return true;
}

/* The write came after all earlier uses, so it stands for them. */
static void note_write(nde_gpu_buffer *written, int stream, uint64_t number)
{
    for (int i = 0; i < NDE_N_STREAMS; i++)
        written->used[i] = 0;
    written->writer = stream;
    written->written = written->used[stream] = number;
}

void nde_streams_note(nde_streams *streams, int stream, const nde_uses *uses)
{
    uint64_t number = ++streams->of[stream].given;
    if (uses_an_alias(uses))
        streams->used_aliases[stream] = number;
    for (int i = 0; i < uses->n_read; i++)
        if (uses->read[i])
            ((nde_gpu_buffer *)uses->read[i])->used[stream] = number;
    if (uses->written)
        note_write((nde_gpu_buffer *)uses->written, stream, number);
    for (int i = 0; i < uses->n_further; i++)
        note_write((nde_gpu_buffer *)uses->further[i], stream, number);
    /* Without it, whoever needs this work would also wait for what the stream is given next. */
    nde_error ignored;
    if (uses->is_long)
        nde_stream_milestone(&streams->of[stream], number, &ignored);
}
