/* Runs the key head on a stream, and selects the keys that are worth scoring.
 *
 * With many keys, only `max_active_keys` are matched exactly and pass through the network. Every
 * second frame, a coarse pass shortlists the nearest keys. One that is inactive replaces the key
 * that was shortlisted longest ago, and replays the latest frames to rebuild its state.
 */
#include "key_stream.h"

enum { COARSE_STRIDE = 2 };

static void update_maxima(bp_key_head *head, const bp_templates *templates)
{
    head->max_cost_count = MAX(head->max_cost_count, (size_t)templates->costs.outputs);
    head->max_template_count = MAX(head->max_template_count, (size_t)templates->bank.count);
}

void bp_prepare_key_head(bp_key_head *head)
{
    for (int32_t key = 0; key < head->key_count; key++) {
        update_maxima(head, head->keys + key);
        const size_t state_bytes = bp_template_state_bytes(head->keys + key);
        head->max_state_bytes = MAX(head->max_state_bytes, state_bytes);
    }
    if (head->coarse)
        update_maxima(head, head->coarse);
}

/* Returns the next `bytes` from *address, which it advances to a multiple of BP_ALIGNMENT. */
static void *reserve_bytes(uintptr_t *address, size_t bytes)
{
    void *block = (void *)*address;
    *address += round_up(bytes, BP_ALIGNMENT);
    return block;
}

static float *reserve_floats(uintptr_t *address, size_t count)
{
    return reserve_bytes(address, count * sizeof(float));
}

/* Lays out the workspace from the aligned *address, which it advances to the end. */
static key_workspace lay_out_workspace(const bp_key_head *head, uintptr_t *address)
{
    const bp_key_network *network = head->network;
    const bp_convolution *cost_layer = &head->keys->costs;
    const size_t channels = network->key_input.outputs, frames = KEY_BATCH_FRAMES;
    const size_t row_count = head->max_active_keys * frames;
    const size_t history_bytes = bp_count_network_history_values(network) * sizeof(float);
    key_workspace space = {.head = head};

    space.key_bytes =
        BP_ALIGNMENT + 2 * head->max_state_bytes + round_up(history_bytes, BP_ALIGNMENT);
    space.key_states = reserve_bytes(address, head->key_count * space.key_bytes);
    space.active_keys = reserve_bytes(address, head->max_active_keys * sizeof(int32_t));
    if (head->coarse)
        space.coarse_state = reserve_bytes(address, bp_template_state_bytes(head->coarse));
    space.best_scores = reserve_floats(address, BP_KEY_HISTORY * OWN_FEATURES);
    space.shared_terms =
        reserve_floats(address, BP_KEY_HISTORY * (1 + network->layer_count) * channels);

    space.query = reserve_floats(address, cost_layer->inputs);
    space.queries.capacity = frames;
    space.queries.values =
        reserve_bytes(address, frames * count_chunks(cost_layer) * sizeof(int16_t[CHUNK_CHANNELS]));
    space.queries.scales = reserve_floats(address, frames);
    space.costs = reserve_floats(address, frames * head->max_cost_count);
    space.matches = reserve_floats(address, frames * BP_MATCH_FIELDS * head->max_template_count);
    space.recent_matches = reserve_floats(address, frames * BP_MATCH_FIELDS);
    space.features = reserve_floats(address, row_count * network->key_input.inputs);
    space.rows = reserve_floats(address, row_count * channels);
    space.taps = reserve_floats(address, row_count * BP_KEY_TAPS * channels);
    space.updates = reserve_floats(address, row_count * channels);
    const size_t frame_size = MAX(network->other_output.inputs, network->speech_output.inputs);
    space.frame_inputs = reserve_floats(address, frames * frame_size);
    space.frame_outputs = reserve_floats(address, frames * frame_size);
    /* A bound for every layer: the widest inputs that have a row for each key, or each frame. */
    bp_convolution widest = network->key_input;
    widest.inputs = MAX(widest.inputs, (int32_t)(BP_KEY_TAPS * channels));
    const size_t row_bytes = bp_convolve_scratch_bytes(&widest, row_count);
    widest.inputs = MAX(network->hidden_input.inputs, (int32_t)frame_size);
    const size_t frame_bytes = bp_convolve_scratch_bytes(&widest, frames);
    space.convolution_scratch = reserve_bytes(address, MAX(row_bytes, frame_bytes));
    return space;
}

size_t bp_key_stream_bytes(const bp_key_head *head)
{
    uintptr_t end = 0;
    lay_out_workspace(head, &end);
    return end + BP_ALIGNMENT;
}

static void reset_recent_state(const key_workspace *workspace, int32_t key)
{
    const bp_templates *recent = get_key_state(workspace, key)->recent;
    if (recent)
        bp_reset_template_state(recent, workspace->head->warp_cost,
                                get_key_part(workspace, key, RECENT_STATE));
}

/* The first of the latest frames that may hold a match of `templates`. */
static int64_t find_replay_start(const key_workspace *workspace, const bp_templates *templates)
{
    int32_t frame_count = workspace->head->min_replay_frames;
    for (int32_t index = 0; index < templates->bank.count; index++)
        frame_count = MAX(frame_count, templates->lengths[index] * 5 / 4);
    /* The history also holds the batch that is about to be scored. */
    frame_count = MIN(frame_count, BP_KEY_HISTORY - KEY_BATCH_FRAMES);
    return MAX(workspace->stream->frame_count - frame_count, 0);
}

/* Puts `key` in active_keys[slot], and brings its state up to the stream's frame count. */
static void activate_key(const key_workspace *workspace, int32_t slot, int32_t key)
{
    const bp_key_head *head = workspace->head;
    workspace->active_keys[slot] = key;
    get_key_state(workspace, key)->is_active = 1;
    bp_reset_template_state(head->keys + key, head->warp_cost,
                            get_key_part(workspace, key, TAKES_STATE));
    reset_recent_state(workspace, key);
    memset(get_key_part(workspace, key, NETWORK_HISTORY), 0,
           bp_count_network_history_values(head->network) * sizeof(float));

    const int64_t end_frame = workspace->stream->frame_count;
    key_batch batch = {&key, 1, 0, find_replay_start(workspace, head->keys + key), NULL, NULL};
    for (; batch.first_frame < end_frame; batch.first_frame += batch.frame_count) {
        batch.frame_count = MIN(KEY_BATCH_FRAMES, end_frame - batch.first_frame);
        bp_compute_key_features(workspace, &batch);
        bp_apply_key_layers(workspace, &batch);
    }
}

/* Returns the stream's workspace. The first call for a stream also initialises it. */
static key_workspace open_workspace(const bp_key_head *head, bp_key_stream *stream)
{
    uintptr_t address = round_up((uintptr_t)stream->memory, BP_ALIGNMENT);
    key_workspace workspace = lay_out_workspace(head, &address);
    workspace.stream = stream;
    if (!get_key_state(&workspace, workspace.active_keys[0])->is_active) {
        for (int32_t key = 0; key < head->max_active_keys; key++)
            activate_key(&workspace, key, key);
        if (head->coarse)
            bp_reset_template_state(head->coarse, head->warp_cost, workspace.coarse_state);
    }
    return workspace;
}

/* Activates `key` in place of the active key that was shortlisted longest ago. */
static void replace_stalest_key(const key_workspace *workspace, int32_t key)
{
    key_state *stalest = get_key_state(workspace, workspace->active_keys[0]);
    int32_t stalest_slot = 0;
    for (int32_t slot = 1; slot < workspace->head->max_active_keys; slot++) {
        key_state *state = get_key_state(workspace, workspace->active_keys[slot]);
        if (state->shortlisted_frame < stalest->shortlisted_frame) {
            stalest = state;
            stalest_slot = slot;
        }
    }
    stalest->is_active = 0;
    activate_key(workspace, stalest_slot, key);
}

/* Returns the key with the least of costs[coarse templates] that is not yet on this frame's
 * shortlist, or NULL if every other key is pruned. */
static const int32_t *find_next_nearest_key(const key_workspace *workspace, const float *costs)
{
    const bp_key_head *head = workspace->head;
    const int32_t *nearest_key = NULL;
    float minimum = head->max_cost;
    for (int32_t index = 0; index < head->coarse->bank.count; index++)
        if (costs[index] < minimum &&
            get_key_state(workspace, head->coarse_keys[index])->shortlisted_frame !=
                workspace->stream->frame_count) {
            minimum = costs[index];
            nearest_key = head->coarse_keys + index;
        }
    return nearest_key;
}

/* Runs the coarse pass on the frames up to the next one to be scored. */
static void update_shortlist(const key_workspace *workspace)
{
    const bp_key_head *head = workspace->head;
    const int64_t frame = workspace->stream->frame_count;
    bp_quantise_query(workspace, frame + 1 - COARSE_STRIDE, COARSE_STRIDE, 0);
    bp_match_templates(workspace, head->coarse, workspace->coarse_state, 1, workspace->matches);

    int32_t new_keys[BP_MAX_SHORTLIST], new_count = 0;
    for (int32_t rank = 0; rank < head->shortlist_size; rank++) {
        const int field = rank < head->frame_shortlist_size ? BP_FRAME_COST : BP_DISTANCE;
        const int32_t *key =
            find_next_nearest_key(workspace, workspace->matches + field * head->coarse->bank.count);
        if (!key)
            continue;
        key_state *state = get_key_state(workspace, *key);
        state->shortlisted_frame = frame;
        if (!state->is_active)
            new_keys[new_count++] = *key;
    }
    for (int32_t index = 0; index < new_count; index++)
        replace_stalest_key(workspace, new_keys[index]);
}

static void store_embeddings(bp_key_stream *stream, const float *embeddings, size_t dims,
                             int32_t frame_count)
{
    for (int32_t frame = 0; frame < frame_count; frame++, embeddings += dims) {
        float *row = stream->embeddings + get_history_row(stream->frame_count + frame) * dims;
        const float scale = compute_inverse_norm(embeddings, dims);
        for (size_t dim = 0; dim < dims; dim++)
            row[dim] = embeddings[dim] * scale;
    }
}

void bp_score_keys(const bp_key_head *head, bp_key_stream *stream, const float *embeddings,
                   const float *context, const float *hidden, int32_t frame_count,
                   float *posteriors, float *talk_logits)
{
    const key_workspace workspace = open_workspace(head, stream);
    const size_t dims = head->keys->costs.inputs;
    key_batch batch = {.keys = workspace.active_keys, .key_count = head->max_active_keys};
    for (size_t first = 0; first < (size_t)frame_count; first += batch.frame_count) {
        /* The active keys change before each odd frame, so the block size changes no result. */
        const int is_odd = stream->frame_count & 1;
        const size_t max_frames = !head->coarse ? KEY_BATCH_FRAMES : is_odd ? COARSE_STRIDE : 1;
        batch.first_frame = stream->frame_count;
        batch.frame_count = MIN(max_frames, frame_count - first);
        batch.context = context + first * head->network->context_input.inputs;
        batch.hidden = hidden + first * head->network->hidden_input.inputs;
        store_embeddings(stream, embeddings + first * dims, dims, batch.frame_count);
        if (head->coarse && is_odd)
            update_shortlist(&workspace);
        bp_compute_key_features(&workspace, &batch);
        bp_apply_key_layers(&workspace, &batch);
        bp_compute_key_posteriors(&workspace, &batch,
                                  posteriors + first * (BP_OTHER_TOKENS + head->key_count),
                                  talk_logits + first);
        stream->frame_count += batch.frame_count;
    }
}

void bp_set_recent_template(const bp_key_head *head, bp_key_stream *stream, int32_t key,
                            const bp_templates *recent)
{
    const key_workspace workspace = open_workspace(head, stream);
    key_state *state = get_key_state(&workspace, key);
    state->recent = recent;
    if (!recent || !state->is_active)
        return;
    reset_recent_state(&workspace, key);
    int64_t first_frame = find_replay_start(&workspace, recent);
    for (; first_frame < stream->frame_count; first_frame += KEY_BATCH_FRAMES) {
        const int32_t frame_count = MIN(KEY_BATCH_FRAMES, stream->frame_count - first_frame);
        for (int32_t frame = 0; frame < frame_count; frame++)
            bp_quantise_query(&workspace, first_frame + frame, 1, frame);
        bp_match_templates(&workspace, recent, get_key_part(&workspace, key, RECENT_STATE),
                           frame_count, workspace.recent_matches);
    }
}
