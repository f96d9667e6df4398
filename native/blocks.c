/* The encoder's stack of blocks. One call runs them all, since live audio is a frame or two. */
#include "internal.h"

static void normalise_rms(float *frame, int32_t channels, float epsilon)
{
    float sum = 0;
    for (int32_t channel = 0; channel < channels; channel++)
        sum += frame[channel] * frame[channel];
    const float scale = 1 / sqrtf(sum / channels + epsilon);
    for (int32_t channel = 0; channel < channels; channel++)
        frame[channel] *= scale;
}

/* Frames before the first of `in` are the last `span` frames, which `history` holds. */
static void convolve_depthwise(const bp_block *block, int32_t channels, const float *history,
                               const float *in, int32_t frame, float *restrict out)
{
    const int32_t span = (BP_BLOCK_TAPS - 1) * block->dilation;
    memset(out, 0, channels * sizeof(float));
    for (int tap = 0; tap < BP_BLOCK_TAPS; tap++) {
        const ptrdiff_t index = frame + tap * block->dilation;
        const float *source =
            index < span ? history + index * channels : in + (index - span) * channels;
        const float *weights = block->depthwise + tap * channels;
        for (int32_t channel = 0; channel < channels; channel++)
            out[channel] += weights[channel] * source[channel];
    }
}

static size_t count_expanded_bytes(const bp_block_stack *stack, int32_t frame_count)
{
    int32_t max_channels = 0;
    for (int32_t index = 0; index < stack->block_count; index++)
        max_channels = MAX(max_channels, stack->blocks[index].expansion->outputs);
    return saturate_size((uint64_t)frame_count * max_channels * sizeof(float));
}

size_t bp_apply_blocks_scratch_bytes(const bp_block_stack *stack, int32_t frame_count)
{
    size_t layer_bytes = bp_convolve_scratch_bytes(stack->output, frame_count);
    for (int32_t index = 0; index < stack->block_count; index++)
        layer_bytes = MAX(layer_bytes,
                          bp_convolve_scratch_bytes(stack->blocks[index].projection, frame_count));
    return saturate_size((uint64_t)frame_count * stack->output->inputs * sizeof(float) +
                       count_expanded_bytes(stack, frame_count) + 2 * BP_ALIGNMENT + layer_bytes);
}

void bp_apply_blocks(const bp_block_stack *stack, float *history, float *hidden,
                     int32_t frame_count, float *out, void *scratch)
{
    const size_t channels = stack->output->inputs, size = frame_count * channels;
    float *mixed = allocate_scratch(&scratch, size * sizeof(float));
    float *expanded = allocate_scratch(&scratch, count_expanded_bytes(stack, frame_count));
    for (int32_t index = 0; index < stack->block_count; index++) {
        const bp_block *block = stack->blocks + index;
        for (int32_t frame = 0; frame < frame_count; frame++) {
            convolve_depthwise(block, channels, history, hidden, frame, mixed + frame * channels);
            normalise_rms(mixed + frame * channels, channels, stack->epsilon);
        }
        const size_t history_size = (BP_BLOCK_TAPS - 1) * block->dilation * channels;
        append_history(history, history_size, hidden, size);
        history += history_size;

        bp_convolve(block->expansion, mixed, frame_count, expanded, scratch);
        bp_convolve(block->projection, expanded, frame_count, mixed, scratch);
        for (size_t value = 0; value < size; value++)
            hidden[value] += mixed[value];
    }
    memcpy(mixed, hidden, size * sizeof(float));
    for (int32_t frame = 0; frame < frame_count; frame++)
        normalise_rms(mixed + frame * channels, channels, stack->epsilon);
    bp_convolve(stack->output, mixed, frame_count, out, scratch);
}
