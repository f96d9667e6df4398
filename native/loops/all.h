/* The hot loops, written once. Each file in isa/ defines the following and then includes this one.
 *
 *   LOOPS            the name of the table to export
 *   TARGET           the function attribute that enables the instruction set
 *   vec, dvec        a vector of floats and one of doubles; either may be a plain scalar
 *   v_*, d_*         their operations; _fma(a, b, c) is a * b + c,
 *                    _if_less(a, b, x, y) is a < b ? x : y, and d_zip_low(a, b) and
 *                    d_zip_high(a, b) are the two halves of a[0], b[0], a[1], b[1]...
 *   TILE_COLUMNS     reference frames whose costs are summed in registers; divides BP_TILE
 *   CONVOLUTION_VECTORS, CONVOLUTION_FRAMES    the same for a convolution's outputs
 *   ivec             a vector of int32_t, with i_zero() and i_to_float(a)
 *   weight_group     GROUP_CHANNELS weights for each lane, from i_load_weights(bytes)
 *   WEIGHT_OFFSET(lane, channel)    where i_load_weights expects each of those bytes
 *   i_dot(sums, weights, values)    `sums` plus each lane's dot product with int16_t values[4]
 */
#include "../internal.h"

#define INLINE static inline __attribute__((always_inline)) TARGET

enum { LANES = sizeof(vec) / sizeof(float), DOUBLE_LANES = sizeof(dvec) / sizeof(double) };

/* GCC's 32-bit NEON needs intrinsics for these: it won't use flush-to-zero arithmetic unasked. */
#ifndef v_add
#define v_add(a, b) ((a) + (b))
#define v_sub(a, b) ((a) - (b))
#define v_mul(a, b) ((a) * (b))
#endif

/* Loads and stores that need only an element's alignment. */
typedef struct __attribute__((packed, aligned(4), may_alias)) { vec value; } unaligned_vec;
typedef struct __attribute__((packed, aligned(8), may_alias)) { dvec value; } unaligned_dvec;

INLINE vec v_load(const float *from) { return ((const unaligned_vec *)from)->value; }
INLINE void v_store(float *to, vec value) { ((unaligned_vec *)to)->value = value; }
INLINE dvec d_load(const double *from) { return ((const unaligned_dvec *)from)->value; }
INLINE void d_store(double *to, dvec value) { ((unaligned_dvec *)to)->value = value; }

/* d_load(from - k), for k under DIAGONALS. It may read up to LEAD doubles before `from`. */
#ifndef d_load_back
#define d_load_back(from, k) d_load((from) - (k))
#endif

#include "costs.h"

#include "connect.h"
#include "convolve.h"
#include "quantise.h"
#include "search.h"
#include "series.h"
#include "subsequence.h"
#include "transpose.h"
#include "wavefront.h"

const loops LOOPS = {
    .lanes = LANES,
    .double_lanes = DOUBLE_LANES,
    .transpose = transpose,
    .sweep_pair = sweep_pair,
    .sweep_series = sweep_series,
    .fill_series_tables = fill_series_tables,
    .search_group = search_group,
    .connect = connect_words,
    .match_frame = match_frame,
    .count_packed_bytes = count_packed_bytes,
    .pack_weights = pack_weights,
    .quantise_frame = quantise_frame,
    .convolve = convolve,
};
