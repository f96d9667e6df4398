/* The key head's network: causal convolutions over each key's features, pooled over the keys. */
#include "key_stream.h"

static size_t get_span(const bp_key_layer *layer) { return (BP_KEY_TAPS - 1) * layer->dilation; }

size_t bp_count_network_history_values(const bp_key_network *network)
{
    size_t frame_count = 0;
    for (int32_t index = 0; index < network->layer_count; index++)
        frame_count += get_span(network->layers + index);
    return frame_count * network->key_input.outputs;
}

static void apply_linear(const key_workspace *workspace, const bp_convolution *layer,
                         const float *in, int32_t row_count, float *out)
{
    bp_convolve(layer, in, row_count, out, workspace->convolution_scratch);
}

/* Term 0 is the context's, and term k + 1 is the pooled one of layer k. */
static float *get_shared_term(const key_workspace *workspace, int64_t frame, int32_t term)
{
    const bp_key_network *network = workspace->head->network;
    const size_t index = get_history_row(frame) * (1 + network->layer_count) + term;
    return workspace->shared_terms + index * network->key_input.outputs;
}

/* Applies `layer` to workspace->frame_inputs, and stores the result as each frame's `term`. */
static void store_shared_terms(const key_workspace *workspace, const key_batch *batch,
                               const bp_convolution *layer, int32_t term)
{
    apply_linear(workspace, layer, workspace->frame_inputs, batch->frame_count,
                 workspace->frame_outputs);
    for (size_t frame = 0; frame < (size_t)batch->frame_count; frame++)
        memcpy(get_shared_term(workspace, batch->first_frame + frame, term),
               workspace->frame_outputs + frame * layer->outputs, layer->outputs * sizeof(float));
}

/* Fills the start of each row of out[frame_count][stride] with the maximum over the keys. */
static void pool_keys(const key_workspace *workspace, const key_batch *batch, float *restrict out,
                      size_t stride)
{
    const size_t channels = workspace->head->network->key_input.outputs;
    for (size_t frame = 0; frame < (size_t)batch->frame_count; frame++, out += stride) {
        const float *row = workspace->rows + frame * channels;
        memcpy(out, row, channels * sizeof(float));
        for (int32_t index = 1; index < batch->key_count; index++) {
            row += batch->frame_count * channels;
            for (size_t channel = 0; channel < channels; channel++)
                out[channel] = MAX(out[channel], row[channel]);
        }
    }
}

/* Fills each row of out[frame_count][stride] with the frame's squashed context. */
static void squash_context(const key_batch *batch, size_t context_size, float *out, size_t stride)
{
    for (size_t frame = 0; frame < (size_t)batch->frame_count; frame++)
        for (size_t index = 0; index < context_size; index++)
            out[frame * stride + index] = tanhf(batch->context[frame * context_size + index]);
}

/* Fills taps[frame_count][BP_KEY_TAPS][channels] from one key's `rows`, and the `span` rows before
 * them in `history`, which it then updates. */
static void gather_taps(const bp_key_layer *layer, const float *rows, size_t frame_count,
                        float *history, float *taps)
{
    const size_t channels = layer->own.outputs, span = get_span(layer);
    for (size_t frame = 0; frame < frame_count; frame++)
        for (int tap = 0; tap < BP_KEY_TAPS; tap++, taps += channels) {
            const size_t index = frame + tap * layer->dilation;
            const float *source =
                index < span ? history + index * channels : rows + (index - span) * channels;
            memcpy(taps, source, channels * sizeof(float));
        }
    append_history(history, span * channels, rows, frame_count * channels);
}

static void apply_layer(const key_workspace *workspace, const key_batch *batch, int32_t layer_index,
                        size_t history_offset)
{
    const bp_key_layer *layer = workspace->head->network->layers + layer_index;
    const size_t channels = layer->own.outputs, key_size = batch->frame_count * channels;
    if (batch->context) {
        pool_keys(workspace, batch, workspace->frame_inputs, channels);
        store_shared_terms(workspace, batch, &layer->pooled, 1 + layer_index);
    }
    for (int32_t index = 0; index < batch->key_count; index++) {
        float *history = get_key_part(workspace, batch->keys[index], NETWORK_HISTORY);
        gather_taps(layer, workspace->rows + index * key_size, batch->frame_count,
                    history + history_offset, workspace->taps + index * BP_KEY_TAPS * key_size);
    }
    apply_linear(workspace, &layer->own, workspace->taps, batch->key_count * batch->frame_count,
                 workspace->updates);
    float *restrict row = workspace->rows;
    const float *update = workspace->updates;
    for (int32_t index = 0; index < batch->key_count; index++)
        for (int32_t frame = 0; frame < batch->frame_count; frame++) {
            const float *term =
                get_shared_term(workspace, batch->first_frame + frame, 1 + layer_index);
            for (size_t channel = 0; channel < channels; channel++) {
                const float sum = update[channel] + term[channel];
                row[channel] += 0.5f * (sum + fabsf(sum)); /* ReLU, with no branch */
            }
            row += channels;
            update += channels;
        }
}

void bp_apply_key_layers(const key_workspace *workspace, const key_batch *batch)
{
    const bp_key_network *network = workspace->head->network;
    const size_t channels = network->key_input.outputs;
    const size_t context_size = network->context_input.inputs;
    if (batch->context) {
        squash_context(batch, context_size, workspace->frame_inputs, context_size);
        store_shared_terms(workspace, batch, &network->context_input, 0);
    }
    float *row = workspace->rows;
    apply_linear(workspace, &network->key_input, workspace->features,
                 batch->key_count * batch->frame_count, row);
    for (int32_t index = 0; index < batch->key_count; index++)
        for (int32_t frame = 0; frame < batch->frame_count; frame++, row += channels) {
            const float *term = get_shared_term(workspace, batch->first_frame + frame, 0);
            for (size_t channel = 0; channel < channels; channel++)
                row[channel] += term[channel];
        }
    size_t history_offset = 0;
    for (int32_t index = 0; index < network->layer_count; index++) {
        apply_layer(workspace, batch, index, history_offset);
        history_offset += get_span(network->layers + index) * channels;
    }
}

/* Fills other_logits[frame_count][BP_OTHER_TOKENS], for the blank and an unknown word. */
static void compute_other_logits(const key_workspace *workspace, const key_batch *batch,
                                 float *other_logits, float *talk_logits)
{
    const bp_key_network *network = workspace->head->network;
    const size_t channels = network->key_input.outputs, frame_count = batch->frame_count;
    const size_t summary_size = network->hidden_input.outputs;
    float *inputs = workspace->frame_inputs, *outputs = workspace->frame_outputs;

    size_t stride = network->other_output.inputs;
    pool_keys(workspace, batch, inputs, stride);
    squash_context(batch, network->context_input.inputs, inputs + channels, stride);
    apply_linear(workspace, &network->other_output, inputs, frame_count, other_logits);

    stride = network->speech_output.inputs;
    pool_keys(workspace, batch, inputs, stride);
    apply_linear(workspace, &network->hidden_input, batch->hidden, frame_count, outputs);
    for (size_t frame = 0; frame < frame_count; frame++) {
        for (size_t channel = 0; channel < channels; channel++)
            inputs[frame * stride + channel] *= network->hidden_scale;
        memcpy(inputs + frame * stride + channels, outputs + frame * summary_size,
               summary_size * sizeof(float));
    }
    float speech_logits[KEY_BATCH_FRAMES][2]; /* talk, and a term of the blank */
    apply_linear(workspace, &network->speech_output, inputs, frame_count, *speech_logits);
    for (size_t frame = 0; frame < frame_count; frame++) {
        talk_logits[frame] = speech_logits[frame][0];
        other_logits[frame * BP_OTHER_TOKENS] += speech_logits[frame][1];
    }
}

static void apply_softmax(float *values, size_t count)
{
    float maximum = values[0], sum = 0;
    for (size_t index = 1; index < count; index++)
        maximum = MAX(maximum, values[index]);
    for (size_t index = 0; index < count; index++)
        sum += values[index] = expf(values[index] - maximum);
    for (size_t index = 0; index < count; index++)
        values[index] /= sum;
}

void bp_compute_key_posteriors(const key_workspace *workspace, const key_batch *batch,
                               float *posteriors, float *talk_logits)
{
    const bp_key_head *head = workspace->head;
    const size_t frame_count = batch->frame_count, token_count = BP_OTHER_TOKENS + head->key_count;
    float other_logits[KEY_BATCH_FRAMES * BP_OTHER_TOKENS], *key_logits = workspace->updates;
    compute_other_logits(workspace, batch, other_logits, talk_logits);
    apply_linear(workspace, &head->network->key_output, workspace->rows,
                 batch->key_count * frame_count, key_logits);

    memset(posteriors, 0, frame_count * token_count * sizeof(float));
    for (size_t frame = 0; frame < frame_count; frame++, posteriors += token_count) {
        float *active = workspace->taps, *keys = posteriors + BP_OTHER_TOKENS;
        memcpy(active, other_logits + frame * BP_OTHER_TOKENS, BP_OTHER_TOKENS * sizeof(float));
        for (int32_t index = 0; index < batch->key_count; index++)
            active[BP_OTHER_TOKENS + index] = key_logits[index * frame_count + frame];
        apply_softmax(active, BP_OTHER_TOKENS + batch->key_count);
        memcpy(posteriors, active, BP_OTHER_TOKENS * sizeof(float));
        for (int32_t index = 0; index < batch->key_count; index++)
            keys[batch->keys[index]] = active[BP_OTHER_TOKENS + index];
        for (int32_t index = 0; index < head->homophone_count; index++) {
            const int32_t *pair = head->homophones + 2 * index;
            keys[pair[0]] = keys[pair[1]] = (keys[pair[0]] + keys[pair[1]]) / 2;
        }
    }
}
