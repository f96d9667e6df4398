/* A convolution's integer operations with one lane: SMLAD on 32-bit ARM, else portable C. */
#include <stdint.h>

typedef int32_t ivec;

#define i_zero() 0
#define i_to_float(a) ((float)(a))

#if defined(__ARM_FEATURE_SIMD32)
#include <arm_acle.h>

typedef int32_t __attribute__((may_alias)) packed_word;
typedef struct {
    int16x2_t first_pair, second_pair;
} weight_group;

/* SXTB16 sign-extends bytes 0 and 2 of a word; after a rotation, bytes 1 and 3. */
#define WEIGHT_OFFSET(lane, channel) ((channel) % 2 * 2 + (channel) / 2)

static inline weight_group i_load_weights(const int8_t *bytes)
{
    const int8x4_t narrow = *(const packed_word *)bytes;
    weight_group weights = {.first_pair = __sxtb16(narrow)};
    /* GCC 12 does not fold a rotation into the intrinsic. */
    __asm__("sxtb16 %0, %1, ror #8" : "=r"(weights.second_pair) : "r"(narrow));
    return weights;
}

static inline ivec i_dot(ivec sum, weight_group weights, const int16_t *values)
{
    const packed_word *pairs = (const packed_word *)values;
    return __smlad(weights.second_pair, pairs[1], __smlad(weights.first_pair, pairs[0], sum));
}

#else
typedef const int8_t *weight_group;

#define WEIGHT_OFFSET(lane, channel) (channel)
#define i_load_weights(bytes) (bytes)

static inline ivec i_dot(ivec sum, weight_group weights, const int16_t *values)
{
    return sum + weights[0] * values[0] + weights[1] * values[1] + weights[2] * values[2] +
           weights[3] * values[3];
}
#endif
