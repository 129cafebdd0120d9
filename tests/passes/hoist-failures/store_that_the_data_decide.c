// The store may never happen, and then `out` needs no shadow.
// RUN: adjit explain %s f 'Reverse, Duplicated, Const, Active'
// UNCHANGED: only the iterations can tell whether the check is reached
struct layer {
  double *in, *out;
};
double f(const struct layer *layer, long n) {
  for (long i = 0; i < n; i++)
    if (layer->in[i] > 0) layer->out[i] = layer->in[i];
  return layer->out[0];
}

// CHECK: = LOOP
// CHECK: = FAIL
