/* The loops for any x86-64. */
#if defined(__x86_64__)
#include <emmintrin.h>

#define LOOPS bp_sse2_loops
#define TARGET
enum { TILE_COLUMNS = 2, CONVOLUTION_VECTORS = 2, CONVOLUTION_FRAMES = 4 };

typedef __m128 vec;
typedef __m128d dvec;

#define v_all _mm_set1_ps
#define v_fma(a, b, c) ((a) * (b) + (c))
#define v_min _mm_min_ps
#define v_abs(a) _mm_andnot_ps(_mm_set1_ps(-0.0f), a)
#define v_max _mm_max_ps
#define v_sqrt _mm_sqrt_ps
#define v_all_less(a, b) (_mm_movemask_ps(_mm_cmplt_ps(a, b)) == 0xf)
static inline vec v_if_less(vec a, vec b, vec x, vec y)
{
    const vec less = _mm_cmplt_ps(a, b);
    return _mm_or_ps(_mm_and_ps(less, x), _mm_andnot_ps(less, y));
}

#define d_all _mm_set1_pd
#define d_fma(a, b, c) ((a) * (b) + (c))
#define d_min _mm_min_pd
#define d_abs(a) _mm_andnot_pd(_mm_set1_pd(-0.0), a)
#define d_sqrt _mm_sqrt_pd
#define d_zip_low _mm_unpacklo_pd
#define d_zip_high _mm_unpackhi_pd
static inline dvec d_if_less(dvec a, dvec b, dvec x, dvec y)
{
    const dvec less = _mm_cmplt_pd(a, b);
    return _mm_or_pd(_mm_and_pd(less, x), _mm_andnot_pd(less, y));
}

typedef __m128i ivec;

#define i_zero _mm_setzero_si128
#define i_to_float _mm_cvtepi32_ps
#define i_add _mm_add_epi32
#define i_all _mm_set1_epi32
#define i_multiply_pairs _mm_madd_epi16
static inline ivec i_load_widened(const int8_t *bytes)
{
    const ivec narrow = _mm_loadl_epi64((const __m128i *)bytes);
    return _mm_srai_epi16(_mm_unpacklo_epi8(narrow, narrow), 8);
}

#include "x86_integers.h"

#include "../loops/all.h"
#endif
