/* Doubles one at a time, for the instruction sets that have no vectors of them. */
typedef double dvec;

#define d_all(x) ((double)(x))
#define d_fma(a, b, c) ((a) * (b) + (c))
#define d_abs __builtin_fabs
#define d_sqrt __builtin_sqrt
#define d_zip_low(a, b) (a)
#define d_zip_high(a, b) (b)
#define d_if_less(a, b, x, y) ((a) < (b) ? (x) : (y))
static inline double d_min(double a, double b) { return a < b ? a : b; }
