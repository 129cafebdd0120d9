// The links of libstdc++'s std::map and std::set: a red-black tree with a red header, whose parent is the
// root and whose children are the least and the greatest node. The root's parent is the header.
#include "ad/models/model.h"

typedef enum { RED, BLACK } colour;
enum { LEFT, RIGHT };

typedef struct node {
  colour colour;
  struct node *parent, *left, *right;
} node;

// Every `side` becomes a constant, so that the analysis of memory sees fields, and no array.
INLINE node **child(node *n, int side) { return side == RIGHT ? &n->right : &n->left; }

static bool is_red(const node *n) { return n && n->colour == RED; }

INLINE node *furthest(node *n, int side) {
  while (*child(n, side)) n = *child(n, side);
  return n;
}

// The header comes after the greatest node.
INLINE node *neighbour(node *n, int side) {
  if (*child(n, side)) return furthest(*child(n, side), !side);
  while (n == *child(n->parent, side)) n = n->parent;
  // A root that is the greatest node is the header's right child, so the climb has passed the header.
  return side == RIGHT && n->right == n->parent ? n : n->parent;
}

INLINE bool is_header(const node *n) { return n->colour == RED && n->parent->parent == n; }

// For plain and for constant nodes.
#define STEP(name, result)                                                                                   \
  MODEL_OF("_ZSt18_Rb_tree_" #name "PSt18_Rb_tree_node_base", node *, name, node *n) { return result; }      \
  MODEL_OF("_ZSt18_Rb_tree_" #name "PKSt18_Rb_tree_node_base", node *, name##_const, node *n) {              \
    return result;                                                                                           \
  }
STEP(increment, neighbour(n, RIGHT))
STEP(decrement, is_header(n) ? n->right : neighbour(n, LEFT))

// Hangs `heir`, which may be null, where `n` hangs.
static void succeed(node *header, node *n, node *heir) {
  if (n->parent == header)
    header->parent = heir;
  else if (n->parent->left == n)
    n->parent->left = heir;
  else
    n->parent->right = heir;
  if (heir) heir->parent = n->parent;
}

INLINE void attach(node *parent, int side, node *n) {
  *child(parent, side) = n;
  if (n) n->parent = parent;
}

// Moves `n` down to the given side.
INLINE void rotate(node *header, node *n, int side) {
  node *riser = *child(n, !side);
  succeed(header, n, riser);
  attach(n, !side, *child(riser, side));
  attach(riser, side, n);
}

// `n` and its parent, which is on the given side of its own, are red. Returns the node to look at next.
INLINE node *separate_reds(node *header, node *n, int side) {
  node *parent = n->parent, *grandparent = parent->parent, *uncle = *child(grandparent, !side);
  grandparent->colour = RED;
  if (is_red(uncle)) {
    parent->colour = uncle->colour = BLACK;
    return grandparent;
  }
  if (n == *child(parent, !side)) rotate(header, parent, side);
  (*child(grandparent, side))->colour = BLACK;
  rotate(header, grandparent, !side);
  return header->parent;
}

MODEL_OF("_ZSt29_Rb_tree_insert_and_rebalancebPSt18_Rb_tree_node_baseS0_RS_", void, insert, bool on_left,
         node *n, node *parent, node *header) {
  n->colour = RED;
  n->parent = parent;
  n->left = n->right = NULL;
  if (parent == header) {
    header->parent = header->left = header->right = n;
  } else if (on_left) {
    parent->left = n;
    if (parent == header->left) header->left = n;
  } else {
    parent->right = n;
    if (parent == header->right) header->right = n;
  }
  while (n != header->parent && is_red(n->parent))
    n = n->parent == n->parent->parent->left ? separate_reds(header, n, LEFT)
                                             : separate_reds(header, n, RIGHT);
  header->parent->colour = BLACK;
}

// The given side of `parent` is one black node short. Returns the node whose whole subtree then is, or the
// root.
INLINE node *borrow_black(node *header, node *parent, int side) {
  if (is_red(*child(parent, !side))) {
    (*child(parent, !side))->colour = BLACK;
    parent->colour = RED;
    rotate(header, parent, side);
  }
  node *sibling = *child(parent, !side);
  // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the longer side has a black node
  if (!is_red(sibling->left) && !is_red(sibling->right)) {
    sibling->colour = RED;
    return parent;
  }
  if (!is_red(*child(sibling, !side))) {
    rotate(header, sibling, !side);
    sibling = sibling->parent;
  }
  sibling->colour = parent->colour;
  parent->colour = (*child(sibling, !side))->colour = BLACK;
  rotate(header, parent, side);
  return header->parent;
}

// Puts `heir` where `n` is, with its children and its colour.
static void take_place(node *header, node *n, node *heir) {
  succeed(header, n, heir);
  attach(heir, LEFT, n->left);
  attach(heir, RIGHT, n->right);
  heir->colour = n->colour;
}

MODEL_OF("_ZSt28_Rb_tree_rebalance_for_erasePSt18_Rb_tree_node_baseRS_", node *, erase, node *n,
         node *header) {
  if (header->left == n) header->left = n->right ? furthest(n->right, LEFT) : n->parent;
  if (header->right == n) header->right = n->left ? furthest(n->left, RIGHT) : n->parent;
  // A node with two children is replaced by the next one, which has at most one.
  node *gone = n->left && n->right ? furthest(n->right, LEFT) : n;
  node *lacking = gone->left ? gone->left : gone->right, *parent = gone->parent == n ? gone : gone->parent;
  bool was_red = is_red(gone);
  succeed(header, gone, lacking);
  if (gone != n) take_place(header, n, gone);
  if (was_red) return n;
  while (lacking != header->parent && !is_red(lacking)) {
    lacking =
        lacking == parent->left ? borrow_black(header, parent, LEFT) : borrow_black(header, parent, RIGHT);
    parent = lacking->parent;
  }
  if (lacking) lacking->colour = BLACK;
  return n;
}
