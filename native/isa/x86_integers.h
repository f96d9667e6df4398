/* A convolution's integer operations on x86, at any vector width.
 *
 * i_multiply_pairs is pmaddwd: each 32-bit lane gets the sum of two 16-bit products.
 * i_load_widened sign-extends half a vector of bytes to 16 bits.
 */
#include <stdint.h>
#include <string.h>

typedef struct {
    ivec first_pair, second_pair;
} weight_group;

#define WEIGHT_OFFSET(lane, channel) ((channel) / 2 * sizeof(ivec) / 2 + 2 * (lane) + (channel) % 2)

static inline TARGET weight_group i_load_weights(const int8_t *bytes)
{
    return (weight_group){i_load_widened(bytes), i_load_widened(bytes + sizeof(ivec) / 2)};
}

static inline TARGET ivec i_dot(ivec sums, weight_group weights, const int16_t *values)
{
    int32_t first_pair, second_pair;
    memcpy(&first_pair, values, sizeof first_pair);
    memcpy(&second_pair, values + 2, sizeof second_pair);
    sums = i_add(sums, i_multiply_pairs(weights.first_pair, i_all(first_pair)));
    sums = i_add(sums, i_multiply_pairs(weights.second_pair, i_all(second_pair)));
    /* Stops GCC from reassociating the additions, which spills the products to the stack. */
    __asm__("" : "+v"(sums));
    return sums;
}
