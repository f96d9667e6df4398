/* Quantised convolutions, singly and as a causal stack. The arithmetic is in loops/. */
#include "internal.h"

/* Frames that are convolved together. They fit a Pi Zero's 16 KiB L1 cache once quantised, and the
 * count is a multiple of every CONVOLUTION_FRAMES. */
enum { BATCH_FRAMES = 24 };

static size_t get_span(const bp_convolution *layer)
{
    return (size_t)(layer->width - 1) * layer->dilation;
}

/* An odd capacity keeps the chunks of a frame in different cache sets. */
static size_t get_capacity(const bp_convolution *layer, size_t frame_count)
{
    return (get_span(layer) + frame_count) | 1;
}

static uint64_t count_input_bytes(const bp_convolution *layer, size_t frame_count)
{
    const uint64_t frame_bytes = count_chunks(layer) * sizeof(int16_t[CHUNK_CHANNELS]);
    return get_capacity(layer, frame_count) * (frame_bytes + sizeof(float));
}

/* Lays out the quantised input for `frame_count` output frames in count_input_bytes of `memory`. */
static quantised_frames lay_out_input(void *memory, const bp_convolution *layer, size_t frame_count)
{
    const size_t capacity = get_capacity(layer, frame_count);
    int16_t *values = memory;
    float *scales = (float *)(values + count_chunks(layer) * capacity * CHUNK_CHANNELS);
    return (quantised_frames){values, scales, capacity};
}

size_t bp_packed_weights_bytes(const bp_convolution *layer)
{
    return bp_get_loops(layer->isa)->count_packed_bytes(layer);
}

void bp_pack_weights(const bp_convolution *layer, const float *weights, const float *bias)
{
    bp_get_loops(layer->isa)->pack_weights(layer, weights, bias);
}

size_t bp_convolve_scratch_bytes(const bp_convolution *layer, int32_t frame_count)
{
    return frame_count ? saturate_size(count_input_bytes(layer, frame_count) + BP_ALIGNMENT) : 0;
}

void bp_convolve(const bp_convolution *layer, const float *in, int32_t frame_count, float *out,
                 void *scratch)
{
    if (frame_count == 0)
        return;
    const loops *isa_loops = bp_get_loops(layer->isa);
    const size_t span = get_span(layer);
    convolution_job job = {.layer = layer};
    job.input = lay_out_input(allocate_scratch(&scratch, 0), layer, frame_count);
    for (size_t frame = 0; frame < span + frame_count; frame++)
        isa_loops->quantise_frame(layer, in + frame * layer->inputs, &job.input, frame);
    for (size_t first = 0; first < (size_t)frame_count; first += job.frame_count) {
        job.frame_count = MIN(BATCH_FRAMES, frame_count - first);
        job.residuals = layer->residual ? in + (first + span - layer->ahead) * layer->inputs : NULL;
        job.out = out + first * layer->outputs;
        isa_loops->convolve(&job);
        job.input.values += job.frame_count * CHUNK_CHANNELS;
        job.input.scales += job.frame_count;
    }
}

/* ---- The stack ----
 *
 * A layer's history is its quantised input, with room for a batch after the last `span` frames,
 * and then the unquantised frames that its residual connection has yet to add.
 */

static size_t count_delayed_values(const bp_convolution *layer)
{
    return layer->residual ? (size_t)layer->ahead * layer->inputs : 0;
}

static uint64_t count_history_bytes(const bp_convolution *layer)
{
    const uint64_t bytes = count_input_bytes(layer, BATCH_FRAMES) +
                           (uint64_t)count_delayed_values(layer) * sizeof(float);
    return (bytes + BP_ALIGNMENT - 1) / BP_ALIGNMENT * BP_ALIGNMENT;
}

size_t bp_convolution_history_bytes(const bp_convolution_stack *stack)
{
    uint64_t bytes = 0;
    for (int32_t index = 0; index < stack->layer_count; index++)
        bytes += count_history_bytes(stack->layers + index);
    return saturate_size(bytes);
}

/* The size of each of the three scratch buffers: a layer's input, its residuals and its output. */
static size_t count_buffer_bytes(const bp_convolution_stack *stack)
{
    size_t max_values = 0;
    for (int32_t index = 0; index < stack->layer_count; index++) {
        const bp_convolution *layer = stack->layers + index;
        max_values = MAX(max_values, count_delayed_values(layer) + BATCH_FRAMES * layer->outputs);
    }
    return max_values * sizeof(float);
}

size_t bp_apply_convolutions_scratch_bytes(const bp_convolution_stack *stack)
{
    return saturate_size(3 * ((uint64_t)count_buffer_bytes(stack) + BP_ALIGNMENT));
}

/* Convolves at most BATCH_FRAMES frames, and updates the layer's `history`. */
static void apply_layer(const bp_convolution *layer, void *history, const float *in,
                        int32_t frame_count, float *residuals, float *out)
{
    const loops *isa_loops = bp_get_loops(layer->isa);
    const size_t span = get_span(layer), delayed_count = count_delayed_values(layer);
    const size_t value_count = (size_t)frame_count * layer->inputs;
    const quantised_frames input = lay_out_input(history, layer, BATCH_FRAMES);
    float *delayed = input.scales + input.capacity;

    for (size_t frame = 0; frame < (size_t)frame_count; frame++)
        isa_loops->quantise_frame(layer, in + frame * layer->inputs, &input, span + frame);
    convolution_job job = {layer, input, layer->residual ? in : NULL, frame_count, out};
    if (delayed_count) {
        memcpy(residuals, delayed, delayed_count * sizeof(float));
        memcpy(residuals + delayed_count, in, value_count * sizeof(float));
        memcpy(delayed, residuals + value_count, delayed_count * sizeof(float));
        job.residuals = residuals;
    }
    isa_loops->convolve(&job);

    memmove(input.scales, input.scales + frame_count, span * sizeof(float));
    for (size_t chunk = 0; chunk < count_chunks(layer); chunk++) {
        int16_t *values = input.values + chunk * input.capacity * CHUNK_CHANNELS;
        memmove(values, values + frame_count * CHUNK_CHANNELS,
                span * sizeof(int16_t[CHUNK_CHANNELS]));
    }
}

void bp_apply_convolutions(const bp_convolution_stack *stack, void *history, const float *in,
                           int32_t frame_count, float *out, void *scratch)
{
    const bp_convolution *last_layer = stack->layers + stack->layer_count - 1;
    const size_t buffer_bytes = count_buffer_bytes(stack);
    float *buffers[3];
    for (int index = 0; index < 3; index++)
        buffers[index] = allocate_scratch(&scratch, buffer_bytes);

    for (size_t first = 0; first < (size_t)frame_count; first += BATCH_FRAMES) {
        const int32_t batch_frames = MIN(BATCH_FRAMES, frame_count - first);
        const float *layer_in = in + first * stack->layers->inputs;
        char *layer_history = history;
        for (int32_t index = 0; index < stack->layer_count; index++) {
            const bp_convolution *layer = stack->layers + index;
            float *layer_out =
                layer == last_layer ? out + first * layer->outputs : buffers[index % 2];
            apply_layer(layer, layer_history, layer_in, batch_frames, buffers[2], layer_out);
            layer_in = layer_out;
            layer_history += count_history_bytes(layer);
        }
    }
}
