/* The loops for ARM's NEON, 64-bit and 32-bit. */
#if defined(__aarch64__) || defined(__arm__)

#if defined(__arm__)
/* 32-bit Pi OS compiles for ARMv6, even on a Pi 5. Only this file may go beyond that. */
#pragma GCC target("fpu=neon-vfpv4")
#endif
#include <arm_neon.h>

#define LOOPS bp_neon_loops
#define TARGET

typedef float32x4_t vec;

#define v_all vdupq_n_f32
#define v_add vaddq_f32
#define v_sub vsubq_f32
#define v_mul vmulq_f32
#define v_fma(a, b, c) vfmaq_f32(c, a, b)
#define v_min vminq_f32
#define v_abs vabsq_f32
#define v_max vmaxq_f32
#define v_if_less(a, b, x, y) vbslq_f32(vcltq_f32(a, b), x, y)

typedef int32x4_t ivec;
typedef int16x8x2_t weight_group;

#define WEIGHT_OFFSET(lane, channel) (4 * (channel) + (lane))
#define i_zero() vdupq_n_s32(0)
#define i_to_float vcvtq_f32_s32

static inline weight_group i_load_weights(const int8_t *bytes)
{
    const int8x16_t narrow = vld1q_s8(bytes);
    return (weight_group){{vmovl_s8(vget_low_s8(narrow)), vmovl_s8(vget_high_s8(narrow))}};
}

static inline ivec i_dot(ivec sums, weight_group weights, const int16_t *values)
{
    const int16x4_t channels = vld1_s16(values);
    sums = vmlal_lane_s16(sums, vget_low_s16(weights.val[0]), channels, 0);
    sums = vmlal_lane_s16(sums, vget_high_s16(weights.val[0]), channels, 1);
    sums = vmlal_lane_s16(sums, vget_low_s16(weights.val[1]), channels, 2);
    return vmlal_lane_s16(sums, vget_high_s16(weights.val[1]), channels, 3);
}

#if defined(__aarch64__)
enum { TILE_COLUMNS = 4, CONVOLUTION_VECTORS = 4, CONVOLUTION_FRAMES = 4 };

#define v_sqrt vsqrtq_f32
#define v_all_less(a, b) (vminvq_u32(vcltq_f32(a, b)) != 0)

typedef float64x2_t dvec;

#define d_all vdupq_n_f64
#define d_fma(a, b, c) vfmaq_f64(c, a, b)
#define d_min vminq_f64
#define d_abs vabsq_f64
#define d_sqrt vsqrtq_f64
#define d_zip_low vzip1q_f64
#define d_zip_high vzip2q_f64
#define d_if_less(a, b, x, y) vbslq_f64(vcltq_f64(a, b), x, y)

#else
enum { TILE_COLUMNS = 2, CONVOLUTION_VECTORS = 2, CONVOLUTION_FRAMES = 4 };

/* There is no square root: refine the estimate of its reciprocal twice, to within 3e-7. */
static inline vec v_sqrt(vec square)
{
    const vec positive = vmaxq_f32(square, vdupq_n_f32(__FLT_MIN__));
    vec inverse = vrsqrteq_f32(positive);
    inverse = vmulq_f32(inverse, vrsqrtsq_f32(vmulq_f32(positive, inverse), inverse));
    inverse = vmulq_f32(inverse, vrsqrtsq_f32(vmulq_f32(positive, inverse), inverse));
    return vmulq_f32(square, inverse);
}

static inline int v_all_less(vec a, vec b)
{
    return vget_lane_u64(vreinterpret_u64_u16(vmovn_u32(vcltq_f32(a, b))), 0) == UINT64_MAX;
}

#include "scalar_doubles.h"
#endif

#include "../loops/all.h"
#endif
