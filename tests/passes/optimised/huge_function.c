// A huge function is cut into pieces, and those beyond the budget of LLVM's effort are left unoptimised.
// RUN: adjit eval %s f 3 2
// NEEDS: ration
#define TEN(step) step step step step step step step step step step
#define THOUSAND(step) TEN(TEN(TEN(step)))

// Eleven thousand instructions, of which none can be folded.
double f(double x, unsigned n) { // NOLINT(readability-function-size)
  THOUSAND(n *= n + 1; n *= n + 1; n *= n + 1; n *= n + 1; n *= n + 1; n *= n;)
  return x * n;
}

// CHECK: define {{.*}} @adjit.piece(
// CHECK: Function Attrs: {{.*}} optnone
// CHECK-NEXT: define {{.*}} @adjit.piece.
