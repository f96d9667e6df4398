/* Quantises a convolution's weights and inputs into the layouts that convolve.h reads. */

/* Smaller peaks count as zero, so that no scale is denormal: 32-bit NEON would flush it. */
#define MIN_PEAK 1e-15f

/* The largest absolute value, or NaN if any is NaN. Compared as integers, the loop vectorises. */
INLINE float find_peak(const float *values, size_t count)
{
    int32_t peak_bits = 0;
    for (size_t index = 0; index < count; index++) {
        int32_t bits;
        memcpy(&bits, values + index, sizeof bits);
        peak_bits = MAX(peak_bits, bits & INT32_MAX);
    }
    float peak;
    memcpy(&peak, &peak_bits, sizeof peak);
    return peak;
}

/* Adding 1.5 * 2^23 leaves the nearest integer in the low bits. Unlike a cast, this is defined for
 * NaN; unlike lrintf, it needs no library call on ARMv6. */
INLINE int16_t round_to_int16(float value)
{
    const float shifted = value + 0x1.8p23f;
    int32_t bits;
    memcpy(&bits, &shifted, sizeof bits);
    return (int16_t)bits;
}

static TARGET void quantise_frame(const bp_convolution *layer, const float *frame,
                                  const quantised_frames *out, size_t index)
{
    /* Over 516 channels, full-scale values could overflow a tap's 32-bit sum. */
    const float max_value = MIN(INT16_MAX, (int32_t)(INT32_MAX / (127.0 * layer->inputs)));
    const float peak = find_peak(frame, layer->inputs);
    const float gain = peak < MIN_PEAK ? 0 : max_value / peak;
    out->scales[index] = peak < MIN_PEAK ? 0 : peak <= FLT_MAX ? peak / max_value : NAN;

    int16_t *values = out->values + index * CHUNK_CHANNELS;
    int32_t remaining = layer->inputs;
    for (; remaining >= CHUNK_CHANNELS; remaining -= CHUNK_CHANNELS) {
        for (int channel = 0; channel < CHUNK_CHANNELS; channel++)
            values[channel] = round_to_int16(frame[channel] * gain);
        frame += CHUNK_CHANNELS;
        values += out->capacity * CHUNK_CHANNELS;
    }
    if (remaining)
        for (int channel = 0; channel < CHUNK_CHANNELS; channel++)
            values[channel] = channel < remaining ? round_to_int16(frame[channel] * gain) : 0;
}

static size_t count_packed_bytes(const bp_convolution *layer)
{
    const size_t block_count = round_up(layer->outputs, BLOCK_OUTPUTS) / BLOCK_OUTPUTS;
    return saturate_size((uint64_t)block_count * count_block_bytes(layer, BLOCK_OUTPUTS) +
                       PREFETCH_BYTES);
}

static TARGET void pack_weights(const bp_convolution *layer, const float *weights,
                                const float *bias)
{
    const size_t tap_bytes = count_chunks(layer) * CHUNK_BYTES;
    for (size_t output = 0; output < (size_t)layer->outputs; output++) {
        const size_t column = output % BLOCK_OUTPUTS;
        float *block = (float *)layer->packed_weights +
                       output / BLOCK_OUTPUTS * count_block_bytes(layer, BLOCK_OUTPUTS) / 4;
        const float peak = find_peak(weights, (size_t)layer->inputs * layer->width);
        const float gain = peak < MIN_PEAK ? 0 : INT8_MAX / peak;
        block[column] = bias[output] + 0.0f; /* not -0: the ISAs' maxima of 0 and -0 differ */
        block[BLOCK_OUTPUTS + column] = peak < MIN_PEAK ? 0 : peak / INT8_MAX;

        int8_t *groups = (int8_t *)(block + 2 * BLOCK_OUTPUTS) + column / LANES * GROUP_BYTES;
        for (size_t input = 0; input < (size_t)layer->inputs; input++) {
            const size_t channel = input % GROUP_CHANNELS;
            int8_t *packed =
                groups + (input - channel) * BLOCK_OUTPUTS + WEIGHT_OFFSET(column % LANES, channel);
            /* Each tap takes on the last one's rounding error. Neighbouring frames are alike, so
             * the errors largely cancel: it halves the error of the encoder's embeddings. */
            float error = 0;
            for (int32_t tap = 0; tap < layer->width; tap++) {
                const float exact = *weights++ * gain + error;
                const int rounded = MAX(-INT8_MAX, MIN(INT8_MAX, round_to_int16(exact)));
                packed[tap * tap_bytes] = (int8_t)rounded;
                error = exact - rounded;
            }
        }
    }
}
