/* The loops with one lane, for any CPU. On a Pi Zero they use its 32 VFP registers. */
#include "scalar_doubles.h"
#include "scalar_integers.h"

#define LOOPS bp_scalar_loops
#define TARGET
/* A convolution's tile must fit ARMv6's 14 integer registers. */
enum { TILE_COLUMNS = 4, CONVOLUTION_VECTORS = 2, CONVOLUTION_FRAMES = 3 };

typedef float vec;

#define v_all(x) ((float)(x))
#define v_fma(a, b, c) ((a) * (b) + (c))
#define v_abs __builtin_fabsf
#define v_sqrt __builtin_sqrtf
#define v_if_less(a, b, x, y) ((a) < (b) ? (x) : (y))
#define v_all_less(a, b) ((a) < (b))
static inline float v_min(float a, float b) { return a < b ? a : b; }
static inline float v_max(float a, float b) { return a > b ? a : b; }

#include "../loops/all.h"
