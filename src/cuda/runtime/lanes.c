/* Finishing work that has to hear from the GPU. Each stream has a lane, so a long wait for one holds up no other. */
#include "base/alloc.h"
#include "base/thread.h"
#include "cuda/runtime/cuda.h"

_Thread_local bool nde_serves_a_lane;

typedef struct ending {
    nde_link link;
    nde_ending_fn end;
    const void *subject;
    nde_work *work;
} ending;

void nde_lanes_init(nde_cuda *cuda)
{
    for (nde_lane *lane = cuda->lanes; lane < cuda->lanes + NDE_N_STREAMS; lane++) {
        *lane = (nde_lane){.cuda = cuda, .has_endings = PTHREAD_COND_INITIALIZER};
        nde_list_init(&lane->endings);
    }
}

/* Unfinished work keeps its engine alive, so the list is empty by the time the back end stops. */
static ending *next_ending(nde_lane *lane)
{
    nde_cuda *cuda = lane->cuda;
    ending *next = NULL;
    pthread_mutex_lock(&cuda->threads_mutex);
    while (nde_list_is_empty(&lane->endings) && !cuda->stopping)
        pthread_cond_wait(&lane->has_endings, &cuda->threads_mutex);
    if (nde_list_is_empty(&lane->endings)) {
        cuda->n_lane_threads--;
        pthread_cond_signal(&cuda->keeper_wakeup);
    } else {
        next = NDE_CONTAINER(lane->endings.next, ending, link);
        nde_list_remove(&next->link);
    }
    pthread_mutex_unlock(&cuda->threads_mutex);
    return next;
}

static void *serve(void *argument)
{
    nde_lane *lane = argument;
    nde_thread_begin("nde-cuda-wait");
    nde_serves_a_lane = true;
    for (ending *next; (next = next_ending(lane)); nde_free(next)) {
        nde_error outcome;
        outcome.status = next->end(lane->cuda, next->subject, &outcome);
        nde_scheduler_finish(lane->cuda->backend.scheduler, next->work, &outcome);
    }
    return nde_thread_end();
}

static bool enqueue(nde_lane *lane, ending *later)
{
    nde_cuda *cuda = lane->cuda;
    pthread_mutex_lock(&cuda->threads_mutex);
    if (!lane->has_thread) {
        lane->has_thread = nde_thread_start(serve, lane);
        cuda->n_lane_threads += lane->has_thread;
    }
    const bool is_served = lane->has_thread;
    if (is_served) {
        nde_list_append(&lane->endings, &later->link);
        pthread_cond_signal(&lane->has_endings);
    }
    pthread_mutex_unlock(&cuda->threads_mutex);
    return is_served;
}

nde_status nde_cuda_end_later(nde_cuda *cuda, int stream, nde_ending_fn end, const void *subject, nde_work *work,
                              nde_error *error)
{
    ending *later = work ? nde_malloc(sizeof *later) : NULL;
    if (later) {
        *later = (ending){.end = end, .subject = subject, .work = work};
        if (enqueue(&cuda->lanes[stream], later))
            return NDE_FINISHES_LATER;
        nde_free(later);
    }
    return end(cuda, subject, error);
}

void nde_lanes_stop(nde_cuda *cuda)
{
    for (int i = 0; i < NDE_N_STREAMS; i++)
        pthread_cond_signal(&cuda->lanes[i].has_endings);
    while (cuda->n_lane_threads > 0)
        pthread_cond_wait(&cuda->keeper_wakeup, &cuda->threads_mutex);
}
