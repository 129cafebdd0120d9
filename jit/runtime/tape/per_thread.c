// A thread has a tape of its own for each level of calls within calls. Any thread may take the memory of an
// idle one back, by making it busy meanwhile. Its owner never waits for that, but goes on to its next tape.
#include "jit/runtime/tape/state.h"

static pthread_mutex_t register_lock = PTHREAD_MUTEX_INITIALIZER;
static adjit_tape *registered; // of all threads

static pthread_key_t thread_key;
static bool has_thread_key;

static void destroy_own_tapes(void *unused) {
  (void)unused;
  while (tape_thread.own) {
    adjit_tape *tape = tape_thread.own, **link = &registered;
    tape_thread.own = tape->spare;
    pthread_mutex_lock(&register_lock);
    while (*link != tape) link = &(*link)->next_registered;
    *link = tape->next_registered;
    pthread_mutex_unlock(&register_lock);
    tape_destroy(tape);
  }
}

__attribute__((constructor)) static void watch_threads(void) {
  has_thread_key = pthread_key_create(&thread_key, destroy_own_tapes) == 0;
}

__attribute__((destructor)) static void stop_watching_threads(void) {
  if (has_thread_key) pthread_key_delete(thread_key);
  if (!tape_is_current()) destroy_own_tapes(NULL);
  tape_reclaim(0);
}

adjit_status tape_add_own(adjit_tape **tape) {
  if (has_thread_key && pthread_setspecific(thread_key, &thread_key) != 0) return error_out_of_memory();
  adjit_tape **link = &tape_thread.own;
  while (*link) link = &(*link)->spare;
  TRY(tape_create(link));
  *tape = *link;
  (*tape)->busy = true;
  pthread_mutex_lock(&register_lock);
  (*tape)->next_registered = registered;
  registered = *tape;
  pthread_mutex_unlock(&register_lock);
  return ADJIT_OK;
}

bool tape_reclaim(uint64_t identity) {
  bool freed = false;
  pthread_mutex_lock(&register_lock);
  for (adjit_tape *tape = registered; tape; tape = tape->next_registered) {
    if (!tape->largest || (identity && tape->grower != identity)) continue;
    if (tape_try_to_occupy(tape)) {
      tape_shrink(tape);
      tape->busy = false;
      freed = true;
    } else if (identity) {
      tape->unwanted = true;
    }
  }
  pthread_mutex_unlock(&register_lock);
  return freed;
}
