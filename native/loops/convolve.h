/* A quantised 1-D convolution: outputs in the lanes, and a tile of frames summed in registers.
 *
 * Each tap's dot product is an exact integer. The float operations that scale and add the taps have
 * a fixed order and are never fused, so the result depends on neither the tile nor the ISA.
 */

enum {
    BLOCK_OUTPUTS = CONVOLUTION_VECTORS * LANES,
    GROUP_BYTES = GROUP_CHANNELS * LANES,
    CHUNK_BYTES = CHUNK_CHANNELS * BLOCK_OUTPUTS,
    PREFETCH_BYTES = 4 * CHUNK_BYTES, /* how far ahead: the weights do not fit a Pi's cache */
    CACHE_LINE_BYTES = LANES == 1 ? 32 : 64,
};

typedef ivec tile_sums[CONVOLUTION_FRAMES][CONVOLUTION_VECTORS];

/* Fills `sums` with one tap's dot products. The tile's first frame is at `values`, and its next
 * chunk is `chunk_stride` values further on. */
INLINE void multiply_tap(const int frame_count, const int8_t *weights, const int8_t *weights_end,
                         const int16_t *values, size_t chunk_stride, tile_sums sums)
{
    UNROLLED for (int frame = 0; frame < frame_count; frame++)
        UNROLLED for (int vector = 0; vector < CONVOLUTION_VECTORS; vector++)
            sums[frame][vector] = i_zero();
    do {
        UNROLLED for (int offset = 0; offset < CHUNK_BYTES; offset += CACHE_LINE_BYTES)
            __builtin_prefetch(weights + PREFETCH_BYTES + offset);
        UNROLLED for (int channel = 0; channel < CHUNK_CHANNELS; channel += GROUP_CHANNELS) {
            weight_group groups[CONVOLUTION_VECTORS];
            UNROLLED for (int vector = 0; vector < CONVOLUTION_VECTORS; vector++)
                groups[vector] =
                    i_load_weights(weights + channel * BLOCK_OUTPUTS + vector * GROUP_BYTES);
            UNROLLED for (int frame = 0; frame < frame_count; frame++)
                UNROLLED for (int vector = 0; vector < CONVOLUTION_VECTORS; vector++)
                    sums[frame][vector] = i_dot(sums[frame][vector], groups[vector],
                                                values + frame * CHUNK_CHANNELS + channel);
            /* Stops GCC from hoisting the next group's loads, which spills registers on ARM. */
            __asm__ volatile("" ::: "memory");
        }
        values += chunk_stride;
        weights += CHUNK_BYTES;
    } while (weights != weights_end);
}

/* Computes `frame_count` frames from `first_frame`, for the outputs of one `block` of weights. */
INLINE void convolve_tile(const int frame_count, const convolution_job *job, const float *block,
                          size_t first_frame, int32_t first_output)
{
    const bp_convolution *layer = job->layer;
    const float *bias = block, *weight_scales = block + BLOCK_OUTPUTS;
    const int8_t *weights = (const int8_t *)(block + 2 * BLOCK_OUTPUTS);
    const size_t tap_bytes = count_chunks(layer) * CHUNK_BYTES;

    vec totals[CONVOLUTION_FRAMES][CONVOLUTION_VECTORS];
    UNROLLED for (int frame = 0; frame < frame_count; frame++)
        UNROLLED for (int vector = 0; vector < CONVOLUTION_VECTORS; vector++)
            totals[frame][vector] = v_all(0);
    for (int32_t tap = 0; tap < layer->width; tap++, weights += tap_bytes) {
        const size_t source = first_frame + tap * layer->dilation;
        tile_sums sums;
        multiply_tap(frame_count, weights, weights + tap_bytes,
                     job->input.values + source * CHUNK_CHANNELS,
                     job->input.capacity * CHUNK_CHANNELS, sums);
        UNROLLED for (int frame = 0; frame < frame_count; frame++) {
            const vec scale = v_all(job->input.scales[source + frame]);
            UNROLLED for (int vector = 0; vector < CONVOLUTION_VECTORS; vector++)
                totals[frame][vector] =
                    v_add(totals[frame][vector], v_mul(i_to_float(sums[frame][vector]), scale));
        }
    }

    const vec minimum = v_all(layer->relu ? 0 : -INFINITY);
    const int32_t output_count = MIN(BLOCK_OUTPUTS, layer->outputs - first_output);
    UNROLLED for (int frame = 0; frame < frame_count; frame++) {
        float results[BLOCK_OUTPUTS];
        UNROLLED for (int vector = 0; vector < CONVOLUTION_VECTORS; vector++) {
            const vec scaled = v_mul(totals[frame][vector], v_load(weight_scales + vector * LANES));
            const vec result = v_add(scaled, v_load(bias + vector * LANES));
            v_store(results + vector * LANES, v_max(minimum, result));
        }
        float *out = job->out + (first_frame + frame) * layer->outputs + first_output;
        if (output_count == BLOCK_OUTPUTS)
            memcpy(out, results, sizeof results);
        else
            memcpy(out, results, output_count * sizeof(float));
    }
}

static TARGET void convolve(const convolution_job *job)
{
    const bp_convolution *layer = job->layer;
    const float *block = layer->packed_weights;
    for (int32_t output = 0; output < layer->outputs; output += BLOCK_OUTPUTS) {
        int32_t frame = 0;
        for (; job->frame_count - frame >= CONVOLUTION_FRAMES; frame += CONVOLUTION_FRAMES)
            convolve_tile(CONVOLUTION_FRAMES, job, block, frame, output);
        /* Live audio comes a few frames at a time, so each remainder has a tile of its own. */
        UNROLLED for (int remainder = 1; remainder < CONVOLUTION_FRAMES; remainder++)
            if (job->frame_count - frame == remainder)
                convolve_tile(remainder, job, block, frame, output);
        block += count_block_bytes(layer, BLOCK_OUTPUTS) / sizeof(float);
    }
    if (job->residuals)
        for (size_t index = 0; index < (size_t)job->frame_count * layer->outputs; index++)
            job->out[index] += job->residuals[index];
}
