// A step reads the whole buffer and overwrites one element. Undoing that store lets the replay load the rest.
// RUN: adjit explain %s f 'Reverse, Duplicated, Const, Active'
// NEEDS: restore
double f(const double *x, long steps) {
  double u[64], sum = 0;
  for (long i = 0; i < 64; i++) u[i] = x[i];
  for (long t = 0; t < steps; t++) {
    for (long i = 0; i < 64; i++) sum += u[i] * u[63 - i];
    u[t & 63] = sum;
  }
  return sum;
}

// CHECK-COUNT-2: = LOAD {{.*}} reloadable
// CHECK: [[OLD:%[0-9]+]]: double = LOAD [[PLACE:%[0-9]+]]
// CHECK-NEXT: = T_RESTORE [[PLACE]], [[OLD]]
// CHECK-NEXT: = STORE [[PLACE]],
