#include "jit/cache/memory.h"

#include "jit/llvm/host.h"

#include <gnu/libc-version.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>

struct jit_stock {
  jit_stock *next; // this, `references` and `ready` are under the shelf's lock
  size_t references;
  bool ready; // until then, its one holder is filling it
  jit_shelf *shelf;
  jit_digest key;
  jit_bytes bytes;
  jit_parcel parcel;
};

void jit_shelf_init(jit_shelf *shelf) {
  *shelf = (jit_shelf){.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
}

void jit_shelf_finish(jit_shelf *shelf) {
  pthread_cond_destroy(&shelf->changed);
  pthread_mutex_destroy(&shelf->lock);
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

const jit_parcel *jit_stock_parcel(const jit_stock *stock) { return &stock->parcel; }

jit_stock *jit_stock_retain(jit_stock *stock) {
  pthread_mutex_lock(&stock->shelf->lock);
  stock->references++;
  pthread_mutex_unlock(&stock->shelf->lock);
  return stock;
}

void jit_stock_release(jit_stock *stock) {
  if (!stock) return;
  jit_shelf *shelf = stock->shelf;
  pthread_mutex_lock(&shelf->lock);
  if (!--stock->references) {
    jit_stock **link = &shelf->first;
    while (*link != stock) link = &(*link)->next;
    *link = stock->next;
    free((void *)stock->bytes.at);
    free(stock);
    pthread_cond_broadcast(&shelf->changed); // if it was never filled, a waiter must try
  }
  pthread_mutex_unlock(&shelf->lock);
}

static void release_stock(void *stock) { jit_stock_release(stock); }

static jit_stock *look(const jit_shelf *shelf, const jit_digest *key) {
  jit_stock *stock = shelf->first;
  while (stock && !jit_same_digest(&stock->key, key)) stock = stock->next;
  return stock;
}

// Gives stock that is ready, or new stock for the caller to fill. Null if another is filling it.
static jit_stock *reserve(pool *p, jit_shelf *shelf, const jit_digest *key, bool waits) {
  pthread_mutex_lock(&shelf->lock);
  jit_stock *stock = NULL;
  while ((stock = look(shelf, key)) && !stock->ready && waits)
    pthread_cond_wait(&shelf->changed, &shelf->lock);
  const bool is_new = !stock;
  if (is_new && (stock = malloc(sizeof *stock))) {
    *stock = (jit_stock){.next = shelf->first, .shelf = shelf, .key = *key};
    shelf->first = stock;
  }
  if (stock && !is_new && !stock->ready) stock = NULL;
  if (stock) stock->references++;
  pthread_mutex_unlock(&shelf->lock);
  if (is_new && !stock) pool_out_of_memory(p);
  return stock;
}

// Takes the bytes over.
static bool fill(jit_stock *stock, jit_bytes bytes) {
  if (!jit_parcel_parse(bytes, &stock->key, &stock->parcel)) {
    free((void *)bytes.at);
    return false;
  }
  pthread_mutex_lock(&stock->shelf->lock);
  stock->bytes = bytes;
  stock->ready = true;
  pthread_cond_broadcast(&stock->shelf->changed);
  pthread_mutex_unlock(&stock->shelf->lock);
  return true;
}

// Leaves the parcel both on the shelf and on the disk, if either has it.
static bool exchange(jit_stock *stock, const jit_disk *disk) {
  if (!stock->ready) return fill(stock, jit_disk_read(disk, &stock->key));
  if (!jit_disk_has(disk, &stock->key)) jit_disk_write(disk, &stock->key, stock->bytes);
  return true;
}

jit_stock *jit_shelf_find(pool *p, jit_shelf *shelf, const jit_disk *disk, const jit_digest *key) {
  jit_stock *stock = reserve(p, shelf, key, false);
  if (!stock || !exchange(stock, disk)) {
    jit_stock_release(stock);
    return NULL;
  }
  pool_defer(p, release_stock, stock);
  return stock;
}

jit_stock *jit_shelf_obtain(pool *p, jit_shelf *shelf, const jit_disk *disk, const jit_digest *key,
                            jit_maker *make, void *context) {
  jit_stock *stock = reserve(p, shelf, key, true);
  pool_defer(p, release_stock, stock);
  if (exchange(stock, disk)) return stock;
  shelf->made++;
  const jit_parcel parcel = make(p, context);
  const jit_bytes packed = jit_parcel_pack(p, key, &parcel);
  char *kept = pool_require(p, malloc(packed.size));
  if (!fill(stock, (jit_bytes){memcpy(kept, packed.at, packed.size), packed.size}))
    pool_fail(p, ADJIT_INTERNAL_ERROR, "adjit cannot read its own parcel; please report this");
  jit_disk_write(disk, key, packed);
  return stock;
}
