/* The loops for x86-64 with AVX2 and FMA. */
#if defined(__x86_64__)
#include <immintrin.h>

#define LOOPS bp_avx2_loops
#define TARGET __attribute__((target("avx2,fma")))
enum { TILE_COLUMNS = 2, CONVOLUTION_VECTORS = 2, CONVOLUTION_FRAMES = 4 };

typedef __m256 vec;
typedef __m256d dvec;

#define v_all _mm256_set1_ps
#define v_fma _mm256_fmadd_ps
#define v_min _mm256_min_ps
#define v_abs(a) _mm256_andnot_ps(_mm256_set1_ps(-0.0f), a)
#define v_max _mm256_max_ps
#define v_sqrt _mm256_sqrt_ps
#define v_if_less(a, b, x, y) _mm256_blendv_ps(y, x, _mm256_cmp_ps(a, b, _CMP_LT_OQ))
#define v_all_less(a, b) (_mm256_movemask_ps(_mm256_cmp_ps(a, b, _CMP_LT_OQ)) == 0xff)

#define d_all _mm256_set1_pd
#define d_fma _mm256_fmadd_pd
#define d_min _mm256_min_pd
#define d_abs(a) _mm256_andnot_pd(_mm256_set1_pd(-0.0), a)
#define d_sqrt _mm256_sqrt_pd
#define d_zip(a, b, half)                                                                          \
    _mm256_permute2f128_pd(_mm256_unpacklo_pd(a, b), _mm256_unpackhi_pd(a, b), half)
#define d_zip_low(a, b) d_zip(a, b, 0x20)
#define d_zip_high(a, b) d_zip(a, b, 0x31)
#define d_if_less(a, b, x, y) _mm256_blendv_pd(y, x, _mm256_cmp_pd(a, b, _CMP_LT_OQ))

typedef __m256i ivec;

#define i_zero _mm256_setzero_si256
#define i_to_float _mm256_cvtepi32_ps
#define i_add _mm256_add_epi32
#define i_all _mm256_set1_epi32
#define i_multiply_pairs _mm256_madd_epi16
#define i_load_widened(bytes) _mm256_cvtepi8_epi16(_mm_loadu_si128((const __m128i *)(bytes)))

#include "x86_integers.h"

#include "../loops/all.h"
#endif
