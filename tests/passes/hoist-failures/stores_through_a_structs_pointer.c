// Whether `out` has a shadow is the same in every iteration, so no loop has to ask.
// RUN: adjit explain %s f 'Reverse, Duplicated, Const, None'
// NEEDS: failures
struct layer {
  double *in, *out;
};
void f(const struct layer *layer, long n) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) layer->out[(i * n) + j] *= layer->in[j];
}

// CHECK: = FAIL {{.*}} constant memory
// CHECK: = LOOP
// CHECK-NOT: = FAIL
// CHECK: = RETURN
