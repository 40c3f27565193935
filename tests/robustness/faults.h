/* Makes what the library asks of the system fail, and sees what it never gives back.
 *
 * The allocator is replaced for the whole program, so this reaches into Jansson, libzip and zlib. Check allocates
 * too, so nothing may be asserted while failures are planned. */
#ifndef TESTS_FAULTS_H
#define TESTS_FAULTS_H

#include <stdbool.h>
#include <stddef.h>

typedef enum fault_kind {
    FAULT_ALLOCATION, /* of heap memory, pages or a thread */
    FAULT_HANDLE, /* any result, also an inner one: a scope's spare memory hides most of those from the first kind */
    FAULT_FILE,
    FAULT_HOOK, /* fallible_block, and nothing else */
} fault_kind;

/* Calls of that kind count from 1, and those from `first` to `last` fail. */
void fail_calls(fault_kind kind, long first, long last);

/* Every `period`th fails. */
void fail_periodically(fault_kind kind, long period);

/* Returns how many have failed since the plan was made. */
long stop_failing(void);

/* Larger blocks and mappings are always refused. 0 is no limit. */
void limit_block_size(size_t bytes);

/* Blocks, mappings and descriptors that are taken while this is on count as held, until they are given back. */
void track_resources(bool on);

/* An engine's threads end after its last release, so this waits for them a while. Returns what is still held. */
long await_no_resources(void);

/* libzip leaks when some of its own allocations fail. So after a shared library has been refused memory, the blocks
 * that such libraries hold are excused, and only counted. */
long excused_blocks(void);

/* For an engine's allocator. Give it back with free. */
void *fallible_block(size_t bytes, size_t alignment);

/* For the test's own use: never refused or tracked. */
void *reliable_malloc(size_t size);

#endif
