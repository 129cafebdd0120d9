// Sets of addresses, as splay trees. A step goes through its arrays in turn, so most searches are short.
#include "jit/runtime/checkpoints/journal.h"

static span **side_of(span *s, bool right) { return right ? &s->right : &s->left; }
static bool is_beside(const span *s, uintptr_t address, bool right) {
  return right ? address > s->high : address < s->low;
}

// Brings the span that holds the address to the root, or else one of its two neighbours.
static span *splay(span *root, uintptr_t address) {
  span *sides[2] = {NULL, NULL}, **ends[2] = {&sides[0], &sides[1]};
  while (address < root->low || address > root->high) {
    const bool right = address > root->high;
    span *child = *side_of(root, right);
    if (child && is_beside(child, address, right)) {
      *side_of(root, right) = *side_of(child, !right);
      *side_of(child, !right) = root;
      root = child;
      child = *side_of(root, right);
    }
    if (!child) break;
    *ends[!right] = root;
    ends[!right] = side_of(root, right);
    root = child;
  }
  *ends[0] = root->left, *ends[1] = root->right;
  root->left = sides[0], root->right = sides[1];
  return root;
}

span *span_find(span **root, uintptr_t address) {
  if (*root && (address < (*root)->low || address > (*root)->high)) *root = splay(*root, address);
  return *root && (*root)->low <= address && address <= (*root)->high ? *root : NULL;
}

// The spans that end before its start go to its left, and the others to its right.
void span_insert(span **root, span *fresh) {
  span_find(root, fresh->low);
  fresh->left = fresh->right = NULL;
  if (*root) {
    const bool right = (*root)->high >= fresh->low;
    *side_of(fresh, right) = *root;
    *side_of(fresh, !right) = *side_of(*root, !right);
    *side_of(*root, !right) = NULL;
  }
  *root = fresh;
}

void span_remove(span **root, span *old) {
  span_find(root, old->low);
  *root = old->left ? splay(old->left, old->low) : old->right;
  if (old->left) (*root)->right = old->right;
}

span *span_cover(journal *j, span **root, uintptr_t low, size_t bytes, piece_log *log, const char *contents,
                 uint32_t flags) {
  const uintptr_t high = low + bytes;
  span *whole = span_find(root, low);
  if (whole && high <= whole->high) return whole;
  uintptr_t at = whole ? whole->high : low;
  if (!whole) {
    *(whole = journal_take(j, sizeof *whole)) = (span){.low = low, .high = low};
    span_insert(root, whole);
  }
  while (at < high) {
    span *next = whole->right = whole->right ? splay(whole->right, 0) : NULL;
    const bool meets = next && next->low <= high;
    const uintptr_t end = meets ? next->low : high;
    if (log) log_append(j, log, (piece){at, .flags = flags}, contents + (at - low), end - at, true);
    whole->high = at = meets ? next->high : high;
    if (meets) whole->right = next->right, journal_give(j, next, sizeof *next);
  }
  return whole;
}

void span_clear(journal *j, span **root) {
  while (*root) {
    span *s = *root, *left = s->left;
    *root = left ? left : s->right;
    if (left)
      s->left = left->right, left->right = s;
    else
      journal_give(j, s, sizeof *s);
  }
}
