// Identities, which the differentiator knows by name and gives no derivative.
#include <adjit.h>

double adjit_stop_gradient(double x) { return x; }
float adjit_stop_gradientf(float x) { return x; }
long double adjit_stop_gradientl(long double x) { return x; }
