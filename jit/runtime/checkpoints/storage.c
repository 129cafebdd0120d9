// The journal's memory, and logs of bytes in it. What is given back is reused for the same class of size.
#include "jit/runtime/checkpoints/journal.h"

#include <sched.h>
#include <string.h>

enum { LEAST_BYTES = 32, PIECE_ALIGNMENT = 8 };

// The classes are the powers of two, and the sizes halfway between them.
static size_t size_class(size_t *bytes) {
  if (*bytes <= LEAST_BYTES) return *bytes = LEAST_BYTES, 0;
  const int bits = 63 - __builtin_clzll(*bytes - 1), least_bits = __builtin_ctz(LEAST_BYTES);
  const size_t below = (size_t)1 << bits;
  const bool is_upper = *bytes > below + (below / 2);
  *bytes = below + (is_upper ? below : below / 2);
  return (2 * (size_t)(bits - least_bits)) + 1 + is_upper;
}

size_t journal_rounded(size_t bytes) { return size_class(&bytes), bytes; }

void *journal_take(journal *j, size_t bytes) {
  const size_t class = size_class(&bytes);
  if (class >= SIZE_CLASSES) tape_fail_for_memory(ADJIT_OUT_OF_MEMORY);
  void **block = (void **)j->spare[class];
  if (block) return j->spare[class] = *block, (void *)block;
  void *fresh = tape_keep(bytes);
  if (fresh) return fresh;
  j->failed = true;
  tape_fail_to_grow(j->tape);
}

void journal_give(journal *j, void *block, size_t bytes) {
  const size_t class = size_class(&bytes);
  *(void **)block = j->spare[class];
  j->spare[class] = block;
}

// A thread that fails never unlocks.
void journal_lock(journal *j) {
  while (is_in_team() && atomic_exchange_explicit(&j->locked, true, memory_order_acquire)) {
    if (j->failed) tape_fail_to_grow(j->tape);
    sched_yield();
  }
}

void journal_unlock(journal *j) { atomic_store_explicit(&j->locked, false, memory_order_release); }

static size_t padded(size_t bytes) { return (bytes + PIECE_ALIGNMENT - 1) & -(size_t)PIECE_ALIGNMENT; }
static size_t room_in_page(const journal *j, const log_page *page) {
  return j->page_bytes - sizeof *page - page->used;
}

static void add_page(journal *j, piece_log *log) {
  log_page *page = journal_take(j, j->page_bytes);
  *page = (log_page){0};
  *(log->last ? &log->last->next : &log->first) = page;
  log->last = page;
  log->pages++;
  if (++j->pages_used > j->pages_made) j->pages_made = j->pages_used;
}

static void open_piece(journal *j, piece_log *log, piece head) {
  if (log->last) log->last->used = padded(log->last->used);
  if (!log->last || room_in_page(j, log->last) <= sizeof head) add_page(j, log);
  log->open = memcpy(log->last->bytes + log->last->used, &head, sizeof head);
  log->last->used += sizeof head;
}

void log_append(journal *j, piece_log *log, piece head, const char *bytes, size_t count, bool is_address) {
  while (count) {
    const piece *open = log->open;
    if (!open || open->key + (is_address ? open->bytes : 0) != head.key || open->flags != head.flags ||
        !room_in_page(j, log->last))
      open_piece(j, log, head);
    const size_t room = room_in_page(j, log->last), part = count < room ? count : room;
    memcpy(log->last->bytes + log->last->used, bytes, part);
    log->last->used += part;
    log->open->bytes += (uint32_t)part;
    bytes += part, count -= part;
    if (is_address) head.key += part;
  }
}

void log_clear(journal *j, piece_log *log) {
  for (log_page *page = log->first, *next = NULL; page; page = next) {
    next = page->next;
    journal_give(j, page, j->page_bytes);
  }
  j->pages_used -= log->pages;
  *log = (piece_log){0};
}

piece *log_piece(const piece_log *log, log_cursor *c) {
  if (!c->page) c->page = log->first;
  if (c->page && c->at >= c->page->used && c->page->next) *c = (log_cursor){.page = c->page->next};
  return c->page && c->at < c->page->used ? (piece *)(c->page->bytes + c->at) : NULL;
}

piece *log_next(const piece_log *log, log_cursor *c) {
  c->at += sizeof(piece) + padded(log_piece(log, c)->bytes);
  c->taken = 0;
  return log_piece(log, c);
}

void swap_bytes(char *a, char *b, size_t count) {
  char held[256];
  for (size_t at = 0, part = 0; at < count; at += part) {
    part = count - at < sizeof held ? count - at : sizeof held;
    memcpy(held, a + at, part);
    memcpy(a + at, b + at, part);
    memcpy(b + at, held, part);
  }
}
