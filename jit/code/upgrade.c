// An upgrade keeps neither its quick code nor the program alive, so destructors run where and when the host
// destroys its last handle. Only the linking needs them, and that is done under a lock.
#include "jit/code/upgrade.h"

#include "jit/code/background.h"
#include "jit/code/dispatcher.h"

#include <llvm-c/BitReader.h>
#include <stdio.h>
#include <stdlib.h>

struct jit_upgrade {
  jit_job job;
  pthread_mutex_t lock;
  _Atomic(jit_code *) quick;  // cleared, under the lock, when it ends
  jit_frozen_program *frozen; // only its IR is held
  jit_cache_entry *source, *optimised;
  jit_digest key;
  jit_symbols bound;
  jit_disk disk;
  adjit_status status;
  char message[512];
};

static void check_wanted(pool *p, const jit_upgrade *u) {
  if (!u->quick || jit_jobs_are_ending())
    pool_fail(p, ADJIT_LIMIT, "the code was not optimised, as the process is ending");
}

static jit_artifact optimise(pool *p, void *context) {
  const jit_upgrade *u = context;
  const jit_artifact *quick = jit_cache_entry_artifact(u->source);
  const jit_bytes source = quick->sections[JIT_SOURCE];
  check_wanted(p, u);
  LLVMModuleRef module = NULL;
  if (LLVMParseBitcodeInContext2(
          jit_context(p),
          jit_own_buffer(p, LLVMCreateMemoryBufferWithMemoryRangeCopy(source.at, source.size, "")), &module))
    pool_fail(p, ADJIT_INTERNAL_ERROR, "cannot read the derivative back; please report this");
  jit_artifact artifact = jit_code_compile(p, u->frozen, module, u->bound,
                                           jit_unpack_names(p, quick->sections[JIT_EXPORTS]), JIT_FOR_SPEED);
  artifact.sections[JIT_NOTES] = quick->sections[JIT_NOTES];
  return artifact;
}

static void install(pool *p, void *context) {
  const jit_upgrade *u = context;
  check_wanted(p, u);
  jit_code *code = jit_code_create(p, u->frozen);
  jit_code_link(p, code, u->optimised, u->bound, &u->disk);
  pool_check(p, jit_dispatcher_supersede(u->quick, code));
}

static void upgrade(pool *p, void *context) {
  jit_upgrade *u = context;
  u->optimised = jit_cache_obtain(p, jit_frozen_cache(u->frozen), &u->disk, &u->key, optimise, u);
  pthread_mutex_lock(&u->lock);
  adjit_status status = pool_run(install, u);
  pthread_mutex_unlock(&u->lock);
  pool_check(p, status);
}

static void run(jit_job *job) {
  jit_upgrade *u = (jit_upgrade *)job;
  u->status = pool_run_deep(upgrade, u);
  (void)snprintf(u->message, sizeof u->message, "%s", error_message());
}

static void destroy(jit_job *job) {
  jit_upgrade *u = (jit_upgrade *)job;
  jit_cache_entry_release(u->source);
  jit_frozen_release_weak(u->frozen);
  jit_symbols_clear(&u->bound);
  jit_disk_close(&u->disk);
  pthread_mutex_destroy(&u->lock);
  free(u);
}

void jit_upgrade_start(pool *p, jit_code *quick, const jit_digest *key, jit_symbols bound,
                       const jit_disk *disk) {
  jit_upgrade *u = pool_require(p, malloc(sizeof *u));
  *u = (jit_upgrade){.job = {.run = run, .destroy = destroy},
                     .lock = PTHREAD_MUTEX_INITIALIZER,
                     .quick = quick,
                     .frozen = jit_frozen_retain_weak(quick->frozen),
                     .source = jit_cache_entry_retain(quick->cached),
                     .key = *key};
  adjit_status status = jit_symbols_add_all(&u->bound, &bound);
  if (status == ADJIT_OK) status = jit_disk_copy(&u->disk, disk);
  if (status != ADJIT_OK) {
    destroy(&u->job);
    pool_out_of_memory(p);
  }
  quick->upgrade = u;
  jit_job_submit(&u->job);
}

adjit_status jit_upgrade_wait(jit_upgrade *u) {
  if (!u) return ADJIT_OK;
  jit_job_wait(&u->job);
  return u->status == ADJIT_OK ? ADJIT_OK : error_set(u->status, "%s", u->message);
}

void jit_upgrade_abandon(jit_upgrade *u) {
  if (!u) return;
  pthread_mutex_lock(&u->lock);
  u->quick = NULL;
  pthread_mutex_unlock(&u->lock);
  jit_job_abandon(&u->job);
}
