/* What key_head.c, key_features.c and key_network.c share: a stream's state and scratch memory. */
#ifndef BARKPAD_KEY_STREAM_H
#define BARKPAD_KEY_STREAM_H
#include "internal.h"

enum {
    KEY_BATCH_FRAMES = 12, /* a multiple of most CONVOLUTION_FRAMES */
    OWN_FEATURES = 5,      /* a key's costs; as many compare them with the best other key's */
};

/* It is followed by the key's DTW state, that of `recent`, and the network's history. */
typedef struct {
    const bp_templates *recent;
    int64_t shortlisted_frame; /* the last frame at which the coarse pass selected it */
    int is_active;
} key_state;

/* The parts of bp_key_stream.memory. A row is one key at one frame, ordered [key][frame]. */
typedef struct {
    const bp_key_head *head;
    bp_key_stream *stream;
    size_t key_bytes;
    char *key_states;     /* [key_count][key_bytes] */
    int32_t *active_keys; /* [max_active_keys] */
    void *coarse_state;
    /* What the active keys shared at each recent frame, so that another key can replay it. */
    float *best_scores;  /* [BP_KEY_HISTORY][OWN_FEATURES] */
    float *shared_terms; /* [BP_KEY_HISTORY][1 + layer_count][channels] */

    /* Scratch */
    float *query; /* [dims] */
    quantised_frames queries;
    float *costs;                    /* [KEY_BATCH_FRAMES][max_cost_count] */
    float *matches, *recent_matches; /* [KEY_BATCH_FRAMES][BP_MATCH_FIELDS][templates] */
    float *features, *rows, *taps, *updates;
    float *frame_inputs, *frame_outputs; /* of the layers that have one row for each frame */
    void *convolution_scratch;
} key_workspace;

/* Up to KEY_BATCH_FRAMES consecutive frames, for some keys. */
typedef struct {
    const int32_t *keys;
    int32_t key_count, frame_count;
    int64_t first_frame;
    /* The encoder's, for these frames. They are NULL in a replay, which reads the shared values
     * that other keys stored, and has no output. */
    const float *context, *hidden;
} key_batch;

static inline size_t get_history_row(int64_t frame) { return frame & (BP_KEY_HISTORY - 1); }

static inline key_state *get_key_state(const key_workspace *workspace, int32_t key)
{
    return (key_state *)(workspace->key_states + key * workspace->key_bytes);
}

enum key_part { TAKES_STATE, RECENT_STATE, NETWORK_HISTORY };

static inline void *get_key_part(const key_workspace *workspace, int32_t key, enum key_part part)
{
    return (char *)get_key_state(workspace, key) + BP_ALIGNMENT +
           part * workspace->head->max_state_bytes;
}

/* ---- key_features.c ---- */

void bp_reset_template_state(const bp_templates *templates, float warp_cost, void *state);

/* Stores the sum of `pooled_count` frames from `frame`, each less the offset, as query `index`. */
void bp_quantise_query(const key_workspace *workspace, int64_t frame, int pooled_count, int index);

/* Advances `state` by the first `frame_count` queries, and fills `matches`. */
void bp_match_templates(const key_workspace *workspace, const bp_templates *templates, void *state,
                        int32_t frame_count, float *matches);

/* Matches the batch's keys, and fills workspace->features. */
void bp_compute_key_features(const key_workspace *workspace, const key_batch *batch);

/* ---- key_network.c ---- */

size_t bp_count_network_history_values(const bp_key_network *network);

/* Passes workspace->features through the layers, into workspace->rows. */
void bp_apply_key_layers(const key_workspace *workspace, const key_batch *batch);

/* Fills the batch's posteriors and talk logits from workspace->rows. */
void bp_compute_key_posteriors(const key_workspace *workspace, const key_batch *batch,
                               float *posteriors, float *talk_logits);

#endif
