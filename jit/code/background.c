#include "jit/code/background.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*): glibc's, which no C header declares
int __cxa_thread_atexit_impl(void (*)(void *), void *, void *library);
extern void *__dso_handle;
// NOLINTEND(bugprone-reserved-identifier,cert-dcl*)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static jit_job *queue;
static unsigned running, forking;
static bool has_worker;
static atomic_bool ending;

static void unlink_job(const jit_job *job) {
  jit_job **link = &queue;
  while (*link != job) link = &(*link)->next;
  *link = job->next;
}

// Called with the lock, which it lets go of meanwhile.
static void perform(jit_job *job) {
  unlink_job(job);
  job->state = JIT_RUNNING;
  running++;
  pthread_mutex_unlock(&lock);
  job->run(job);
  pthread_mutex_lock(&lock);
  job->state = JIT_DONE;
  if (job->abandoned) job->destroy(job);
  running--;
  pthread_cond_broadcast(&changed);
}

static void *work(void *unused) {
  pthread_setname_np(pthread_self(), "adjit");
  pthread_mutex_lock(&lock);
  while (queue && !ending)
    if (forking)
      pthread_cond_wait(&changed, &lock);
    else
      perform(queue);
  has_worker = false;
  pthread_mutex_unlock(&lock);
  return unused;
}

// A child must not inherit a lock that LLVM holds on a thread that it lacks.
static void before_fork(void) {
  pthread_mutex_lock(&lock);
  forking++;
  while (running) pthread_cond_wait(&changed, &lock);
}

static void in_parent(void) {
  forking--;
  pthread_cond_broadcast(&changed);
  pthread_mutex_unlock(&lock);
}

static void in_child(void) {
  forking = 0;
  has_worker = false;
  changed = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
  pthread_mutex_unlock(&lock);
}

static void end_jobs(void) {
  pthread_mutex_lock(&lock);
  ending = true;
  while (running) pthread_cond_wait(&changed, &lock);
  pthread_mutex_unlock(&lock);
}

static void end_jobs_with_thread(void *unused) {
  (void)unused;
  end_jobs();
}

// `dlclose` can't wait for the thread, which may need the loader's lock, so the library stays.
static void watch_process(void) {
  Dl_info self;
  if (dladdr((void *)watch_process, &self) &&
      !dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE))
    dlerror(); // NOLINT(concurrency-mt-unsafe): this is the executable, and the message is this thread's
  pthread_atfork(before_fork, in_parent, in_child);
  (void)atexit(end_jobs);
}

// A job may make LLVM register the destructors of statics, which `exit` would run before our earlier handler.
// The main thread's own destructors come before them all.
static void watch_main_thread(void) {
  static _Thread_local bool watched;
  if (!watched && gettid() == getpid()) __cxa_thread_atexit_impl(end_jobs_with_thread, NULL, &__dso_handle);
  watched = true;
}

// The host's signals aren't for this thread.
static bool start_worker(void) {
  pthread_attr_t attributes;
  if (pthread_attr_init(&attributes) != 0) return false;
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_t thread;
  const bool started = pthread_create(&thread, &attributes, work, NULL) == 0;
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  pthread_attr_destroy(&attributes);
  return started;
}

void jit_job_submit(jit_job *job) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, watch_process);
  watch_main_thread();
  pthread_mutex_lock(&lock);
  jit_job **end = &queue;
  while (*end) end = &(*end)->next;
  *end = job;
  if (!has_worker && !ending) has_worker = start_worker();
  pthread_mutex_unlock(&lock);
}

void jit_job_wait(jit_job *job) {
  pthread_mutex_lock(&lock);
  while (job->state != JIT_DONE)
    if (job->state == JIT_QUEUED && !forking)
      perform(job);
    else
      pthread_cond_wait(&changed, &lock);
  pthread_mutex_unlock(&lock);
}

void jit_job_abandon(jit_job *job) {
  pthread_mutex_lock(&lock);
  if (job->state == JIT_QUEUED) unlink_job(job);
  job->abandoned = true;
  if (job->state != JIT_RUNNING) job->destroy(job);
  pthread_mutex_unlock(&lock);
}

bool jit_jobs_are_ending(void) { return ending; }
