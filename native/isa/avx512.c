/* The loops for x86-64 with AVX-512. */
#if defined(__x86_64__)
#include <immintrin.h>

#define LOOPS bp_avx512_loops
#define TARGET __attribute__((target("avx512f,avx512bw")))
enum { TILE_COLUMNS = 2, CONVOLUTION_VECTORS = 2, CONVOLUTION_FRAMES = 8 };

typedef __m512 vec;
typedef __m512d dvec;

#define v_all _mm512_set1_ps
#define v_fma _mm512_fmadd_ps
#define v_min _mm512_min_ps
#define v_abs _mm512_abs_ps
#define v_max _mm512_max_ps
#define v_sqrt _mm512_sqrt_ps
#define v_if_less(a, b, x, y) _mm512_mask_blend_ps(_mm512_cmp_ps_mask(a, b, _CMP_LT_OQ), y, x)
#define v_all_less(a, b) (_mm512_cmp_ps_mask(a, b, _CMP_LT_OQ) == 0xffff)

#define d_all _mm512_set1_pd
#define d_fma _mm512_fmadd_pd
#define d_min _mm512_min_pd
#define d_abs _mm512_abs_pd
#define d_sqrt _mm512_sqrt_pd
#define d_if_less(a, b, x, y) _mm512_mask_blend_pd(_mm512_cmp_pd_mask(a, b, _CMP_LT_OQ), y, x)
#define d_zip_low(a, b) _mm512_permutex2var_pd(a, (__m512i){0, 8, 1, 9, 2, 10, 3, 11}, b)
#define d_zip_high(a, b) _mm512_permutex2var_pd(a, (__m512i){4, 12, 5, 13, 6, 14, 7, 15}, b)
/* Nearly every load of this width crosses a cache line, so two loads serve for all four. */
#define d_load_back(from, k)                                                                       \
    ((k) ? _mm512_permutex2var_pd(d_load((from) - 8),                                              \
                                  (__m512i){8, 9, 10, 11, 12, 13, 14, 15} - (k), d_load(from))     \
         : d_load(from))

typedef __m512i ivec;

#define i_zero _mm512_setzero_si512
#define i_to_float _mm512_cvtepi32_ps
#define i_add _mm512_add_epi32
#define i_all _mm512_set1_epi32
#define i_multiply_pairs _mm512_madd_epi16
#define i_load_widened(bytes) _mm512_cvtepi8_epi16(_mm256_loadu_si256((const __m256i *)(bytes)))

#include "x86_integers.h"

#include "../loops/all.h"
#endif
