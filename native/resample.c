/* A polyphase filter: each output is one dot product of the input with a row of weights. */
#include "internal.h"

void bp_resample(const bp_resampler *filter, const float *in, int32_t phase, size_t count,
                 float *out)
{
    for (size_t index = 0; index < count; index++) {
        const float *weights = filter->weights + (size_t)(phase >> filter->shift) * filter->taps;
        float sums[BP_TAP_GROUP] = {0};
        for (size_t tap = 0; tap < (size_t)filter->taps; tap += BP_TAP_GROUP)
            for (int k = 0; k < BP_TAP_GROUP; k++)
                sums[k] += weights[tap + k] * in[tap + k];
        UNROLLED for (int half = BP_TAP_GROUP / 2; half > 0; half /= 2)
            for (int k = 0; k < half; k++)
                sums[k] += sums[k + half];
        out[index] = sums[0];
        in += filter->whole;
        if ((phase += filter->part) >= filter->up) {
            phase -= filter->up;
            in++;
        }
    }
}
