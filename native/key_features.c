/* Matches a stream against each key's templates, and reduces the matches to the key's features. */
#include "key_stream.h"

enum { PACE_FEATURE = 2 * OWN_FEATURES };

/* A DTW state is a bp_stream, then its paths, then its extents. */
static size_t count_header_bytes(void) { return round_up(sizeof(bp_stream), BP_ALIGNMENT); }

static size_t count_path_values(const bp_templates *templates)
{
    return (size_t)2 * BP_PATH_FIELDS * templates->costs.outputs;
}

static size_t count_extent_bytes(const bp_templates *templates)
{
    return 2 * templates->bank.groups * sizeof(int32_t);
}

size_t bp_template_state_bytes(const bp_templates *templates)
{
    const size_t path_bytes = count_path_values(templates) * sizeof(float);
    const size_t bytes = count_header_bytes() + path_bytes + count_extent_bytes(templates);
    return round_up(bytes, BP_ALIGNMENT);
}

void bp_reset_template_state(const bp_templates *templates, float warp_cost, void *state)
{
    const size_t value_count = count_path_values(templates);
    float *paths = (float *)((char *)state + count_header_bytes());
    for (size_t index = 0; index < value_count; index++)
        paths[index] = INFINITY;
    int32_t *extents = memset(paths + value_count, 0, count_extent_bytes(templates));
    *(bp_stream *)state = (bp_stream){warp_cost, templates->columns, paths, extents, 0, 0};
}

void bp_quantise_query(const key_workspace *workspace, int64_t frame, int pooled_count, int index)
{
    const bp_convolution *layer = &workspace->head->keys->costs;
    const bp_key_stream *stream = workspace->stream;
    const size_t dims = layer->inputs;
    float *query = memset(workspace->query, 0, dims * sizeof(float));
    for (int step = 0; step < pooled_count; step++) {
        const float *embedding = stream->embeddings + get_history_row(frame + step) * dims;
        for (size_t dim = 0; dim < dims; dim++)
            query[dim] += embedding[dim] - stream->offset[dim];
    }
    bp_get_loops(layer->isa)->quantise_frame(layer, query, &workspace->queries, index);
    workspace->queries.scales[index] *= compute_inverse_norm(query, dims);
}

void bp_match_templates(const key_workspace *workspace, const bp_templates *templates, void *state,
                        int32_t frame_count, float *matches)
{
    const convolution_job cost_job = {&templates->costs, workspace->queries, NULL, frame_count,
                                      workspace->costs};
    bp_get_loops(templates->costs.isa)->convolve(&cost_job);
    const loops *isa_loops = bp_get_loops(templates->bank.isa);
    for (size_t frame = 0; frame < (size_t)frame_count; frame++) {
        const match_job job = {&templates->bank, state, NULL,
                               workspace->costs + frame * templates->costs.outputs,
                               matches + frame * BP_MATCH_FIELDS * templates->bank.count};
        isa_loops->match_frame(&job);
    }
}

/* The best matches so far among one key's templates, at one frame. */
typedef struct {
    float distances[BP_MAX_TAKES], squared_costs[BP_MAX_TAKES]; /* each ascending */
    float frame_cost, pace;
} nearest_matches;

static inline void insert_sorted(float values[BP_MAX_TAKES], float value)
{
    for (int rank = 0; rank < BP_MAX_TAKES; rank++) {
        const float previous = values[rank];
        values[rank] = MIN(previous, value);
        value = MAX(previous, value);
    }
}

static void add_matches(nearest_matches *nearest, const bp_templates *templates,
                        const float *matches, size_t frame)
{
    const size_t count = templates->bank.count;
    matches += frame * BP_MATCH_FIELDS * count;
    for (size_t index = 0; index < count; index++) {
        const float distance = matches[BP_DISTANCE * count + index];
        if (distance < nearest->distances[0])
            nearest->pace = matches[BP_DURATION * count + index] / templates->lengths[index];
        insert_sorted(nearest->distances, distance);
        insert_sorted(nearest->squared_costs, matches[BP_SQUARED * count + index]);
        nearest->frame_cost = MIN(nearest->frame_cost, matches[BP_FRAME_COST * count + index]);
    }
}

/* The mean of the compressed costs[count]. */
static float compress_costs(const bp_key_head *head, const float *costs, int count)
{
    float product = 1;
    for (int index = 0; index < count; index++)
        product *= costs[index] + head->cost_offset;
    return logf(product) / count + 1;
}

/* Fills all of a row's features except the rivals'. */
static void compute_own_features(const key_workspace *workspace, int32_t key, size_t frame,
                                 float *features)
{
    const bp_key_head *head = workspace->head;
    const bp_templates *takes = head->keys + key, *recent = get_key_state(workspace, key)->recent;
    nearest_matches nearest = {.frame_cost = head->max_cost, .pace = 1};
    for (int rank = 0; rank < BP_MAX_TAKES; rank++) {
        nearest.distances[rank] = head->max_cost;
        nearest.squared_costs[rank] = head->max_squared_cost;
    }
    add_matches(&nearest, takes, workspace->matches, frame);
    if (recent)
        add_matches(&nearest, recent, workspace->recent_matches, frame);

    const int take_count = MIN(takes->bank.count, BP_MAX_TAKES);
    features[0] = compress_costs(head, nearest.distances, 1);
    features[1] = compress_costs(head, nearest.squared_costs, 1);
    features[2] = compress_costs(head, &nearest.frame_cost, 1);
    features[3] = compress_costs(head, nearest.distances, take_count);
    features[4] = compress_costs(head, nearest.squared_costs, take_count);
    const float fit = 1 - nearest.distances[0] / head->max_cost;
    features[PACE_FEATURE] = 4 * logf(MAX(nearest.pace, head->min_pace)) * fit;
    const size_t description_size = head->network->key_input.inputs - BP_MATCH_FEATURES;
    memcpy(features + BP_MATCH_FEATURES, head->descriptions + key * description_size,
           description_size * sizeof(float));
}

/* For each own feature, fills in the best other key's, less that. */
static void compute_rival_features(const key_workspace *workspace, const key_batch *batch,
                                   size_t frame)
{
    const size_t feature_count = workspace->head->network->key_input.inputs;
    const size_t key_stride = batch->frame_count * feature_count;
    const int is_replay = !batch->context;
    float *stored =
        workspace->best_scores + get_history_row(batch->first_frame + frame) * OWN_FEATURES;
    for (int feature = 0; feature < OWN_FEATURES; feature++) {
        float *scores = workspace->features + frame * feature_count + feature;
        float second = workspace->head->max_rival_score;
        float best = is_replay ? stored[feature] : second;
        for (int32_t index = 0; index < batch->key_count; index++) {
            const float score = scores[index * key_stride], larger = MAX(best, score);
            second = MIN(second, larger);
            best = MIN(best, score);
        }
        stored[feature] = best;
        for (int32_t index = 0; index < batch->key_count; index++, scores += key_stride)
            scores[OWN_FEATURES] = (*scores == best ? second : best) - *scores;
    }
}

void bp_compute_key_features(const key_workspace *workspace, const key_batch *batch)
{
    const bp_key_head *head = workspace->head;
    for (int32_t frame = 0; frame < batch->frame_count; frame++)
        bp_quantise_query(workspace, batch->first_frame + frame, 1, frame);
    float *features = workspace->features;
    for (int32_t index = 0; index < batch->key_count; index++) {
        const int32_t key = batch->keys[index];
        const bp_templates *recent = get_key_state(workspace, key)->recent;
        bp_match_templates(workspace, head->keys + key, get_key_part(workspace, key, TAKES_STATE),
                           batch->frame_count, workspace->matches);
        if (recent)
            bp_match_templates(workspace, recent, get_key_part(workspace, key, RECENT_STATE),
                               batch->frame_count, workspace->recent_matches);
        for (int32_t frame = 0; frame < batch->frame_count; frame++) {
            compute_own_features(workspace, key, frame, features);
            features += head->network->key_input.inputs;
        }
    }
    for (int32_t frame = 0; frame < batch->frame_count; frame++)
        compute_rival_features(workspace, batch, frame);
    workspace->stream->key_frame_count += batch->key_count * batch->frame_count;
}
