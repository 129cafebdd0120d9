#include "jit/cache/memory.h"

#include "jit/llvm/host.h"

#include <gnu/libc-version.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>

struct jit_cache_entry {
  jit_cache_entry *next; // this, `references` and `ready` are under the cache's lock
  size_t references;
  bool ready; // until then, its one holder is filling it
  jit_memory_cache *cache;
  jit_digest key;
  jit_bytes bytes;
  jit_artifact artifact;
};

void jit_cache_init(jit_memory_cache *cache) {
  *cache = (jit_memory_cache){.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
}

void jit_cache_finish(jit_memory_cache *cache) {
  pthread_cond_destroy(&cache->changed);
  pthread_mutex_destroy(&cache->lock);
}

static bool holds(const struct dl_phdr_info *file, uintptr_t address) {
  for (const Elf64_Phdr *s = file->dlpi_phdr; s < file->dlpi_phdr + file->dlpi_phnum; s++)
    if (s->p_type == PT_LOAD && address - file->dlpi_addr - s->p_vaddr < s->p_memsz) return true;
  return false;
}

// Two builds of one version may differ. A file's notes have its build's identifier.
static int hash_build(struct dl_phdr_info *file, size_t size, void *hasher) {
  (void)size;
  if (!holds(file, (uintptr_t)hash_build) && !holds(file, (uintptr_t)LLVMGetVersion)) return 0;
  for (const Elf64_Phdr *s = file->dlpi_phdr; s < file->dlpi_phdr + file->dlpi_phnum; s++)
    if (s->p_type == PT_NOTE) // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives a number
      jit_hash_bytes(hasher, (const void *)(file->dlpi_addr + s->p_vaddr), s->p_filesz);
  return 0;
}

static jit_digest surroundings;

static void hash_surroundings(void) {
  jit_hasher hasher;
  jit_hash_start(&hasher);
  jit_hash_text(&hasher, ADJIT_VERSION);
  unsigned llvm[3];
  LLVMGetVersion(&llvm[0], &llvm[1], &llvm[2]);
  jit_hash_bytes(&hasher, llvm, sizeof llvm);
  dl_iterate_phdr(hash_build, &hasher);
  jit_hash_text(&hasher, gnu_get_libc_version()); // which decides what vector maths there is
  jit_hash_text(&hasher, jit_host_cpu());
  jit_hash_text(&hasher, jit_host_features());
  surroundings = jit_hash_finish(&hasher);
}

void jit_key_start(jit_hasher *hasher, const char *kind) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, hash_surroundings);
  jit_hash_start(hasher);
  jit_hash_bytes(hasher, &surroundings, sizeof surroundings);
  jit_hash_text(hasher, kind);
}

const jit_artifact *jit_cache_entry_artifact(const jit_cache_entry *entry) { return &entry->artifact; }

jit_cache_entry *jit_cache_entry_retain(jit_cache_entry *entry) {
  pthread_mutex_lock(&entry->cache->lock);
  entry->references++;
  pthread_mutex_unlock(&entry->cache->lock);
  return entry;
}

void jit_cache_entry_release(jit_cache_entry *entry) {
  if (!entry) return;
  jit_memory_cache *cache = entry->cache;
  pthread_mutex_lock(&cache->lock);
  if (!--entry->references) {
    jit_cache_entry **link = &cache->first;
    while (*link != entry) link = &(*link)->next;
    *link = entry->next;
    free((void *)entry->bytes.at);
    free(entry);
    pthread_cond_broadcast(&cache->changed); // if it was never filled, a waiter must try
  }
  pthread_mutex_unlock(&cache->lock);
}

static void release_entry(void *entry) { jit_cache_entry_release(entry); }

static jit_cache_entry *look(const jit_memory_cache *cache, const jit_digest *key) {
  jit_cache_entry *entry = cache->first;
  while (entry && !jit_same_digest(&entry->key, key)) entry = entry->next;
  return entry;
}

// Gives an entry that is ready, or a new one for the caller to fill. Null if another is filling it.
static jit_cache_entry *reserve(pool *p, jit_memory_cache *cache, const jit_digest *key, bool waits) {
  pthread_mutex_lock(&cache->lock);
  jit_cache_entry *entry = NULL;
  while ((entry = look(cache, key)) && !entry->ready && waits)
    pthread_cond_wait(&cache->changed, &cache->lock);
  const bool is_new = !entry;
  if (is_new && (entry = malloc(sizeof *entry))) {
    *entry = (jit_cache_entry){.next = cache->first, .cache = cache, .key = *key};
    cache->first = entry;
  }
  if (entry && !is_new && !entry->ready) entry = NULL;
  if (entry) entry->references++;
  pthread_mutex_unlock(&cache->lock);
  if (is_new && !entry) pool_out_of_memory(p);
  return entry;
}

// Takes the bytes over.
static bool fill(jit_cache_entry *entry, jit_bytes bytes) {
  if (!jit_artifact_parse(bytes, &entry->key, &entry->artifact)) {
    free((void *)bytes.at);
    return false;
  }
  pthread_mutex_lock(&entry->cache->lock);
  entry->bytes = bytes;
  entry->ready = true;
  pthread_cond_broadcast(&entry->cache->changed);
  pthread_mutex_unlock(&entry->cache->lock);
  return true;
}

// Leaves the artifact both in memory and on the disk, if either has it.
static bool exchange(jit_cache_entry *entry, const jit_disk *disk) {
  if (!entry->ready) return fill(entry, jit_disk_read(disk, &entry->key));
  if (!jit_disk_has(disk, &entry->key)) jit_disk_write(disk, &entry->key, entry->bytes);
  return true;
}

jit_cache_entry *jit_cache_find(pool *p, jit_memory_cache *cache, const jit_disk *disk,
                                const jit_digest *key) {
  jit_cache_entry *entry = reserve(p, cache, key, false);
  if (!entry || !exchange(entry, disk)) {
    jit_cache_entry_release(entry);
    return NULL;
  }
  pool_defer(p, release_entry, entry);
  return entry;
}

jit_cache_entry *jit_cache_obtain(pool *p, jit_memory_cache *cache, const jit_disk *disk,
                                  const jit_digest *key, jit_maker *make, void *context) {
  jit_cache_entry *entry = reserve(p, cache, key, true);
  pool_defer(p, release_entry, entry);
  if (exchange(entry, disk)) return entry;
  cache->made++;
  const jit_artifact artifact = make(p, context);
  const jit_bytes packed = jit_artifact_pack(p, key, &artifact);
  char *kept = pool_require(p, malloc(packed.size));
  if (!fill(entry, (jit_bytes){memcpy(kept, packed.at, packed.size), packed.size}))
    pool_fail(p, ADJIT_INTERNAL_ERROR, "adjit cannot read its own cache entry; please report this");
  jit_disk_write(disk, key, packed);
  return entry;
}
