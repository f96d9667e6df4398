/* The key head: embeddings to token posteriors, through streaming DTW. It is part of barkpad.h. */

/* Templates for streaming subsequence DTW with cosine costs, which are integer dot products. */
typedef struct {
    bp_bank bank;           /* only its layout is read, not `frames`; `starts` need no padding */
    const float *columns;   /* as in bp_stream */
    const int32_t *lengths; /* [bank.count] */
    bp_convolution costs;   /* a unit embedding to costs[bank.starts[bank.groups]][lanes] */
} bp_templates;

/* The size of one stream's DTW state for `templates`. */
size_t bp_template_state_bytes(const bp_templates *templates);

enum {
    BP_KEY_TAPS = 3,
    BP_MATCH_FEATURES = 11, /* that change with each frame; the key's description follows them */
    BP_MAX_TAKES = 4,       /* of a key, its nearest so many are compared */
    BP_OTHER_TOKENS = 2,    /* the blank, and an unknown word */
    BP_MAX_SHORTLIST = 64
};

/* Adds relu(own(a key's taps, oldest first) + pooled(the maximum over keys)) to its input. */
typedef struct {
    int32_t dilation;
    bp_convolution own, pooled;
} bp_key_layer;

/* training/model/key_head.py names the same parts. Every convolution has width 1. */
typedef struct {
    bp_convolution key_input, context_input, hidden_input, key_output, other_output, speech_output;
    int32_t layer_count;
    const bp_key_layer *layers;
    float hidden_scale; /* of the maxima that speech_output reads */
} bp_key_network;

typedef struct {
    /* Settings; barkpad.recognition.key_head explains them. */
    float warp_cost, max_cost, max_squared_cost, cost_offset, max_rival_score, min_pace;
    int32_t shortlist_size, frame_shortlist_size, max_active_keys, min_replay_frames;

    const bp_key_network *network;
    int32_t key_count, homophone_count;
    const bp_templates *keys;  /* [key_count] */
    const float *descriptions; /* [key_count][key_input.inputs - BP_MATCH_FEATURES] */
    const int32_t *homophones; /* [homophone_count][2]: keys that share their posteriors equally */
    /* Templates at half the frame rate, which select the active keys. An inactive key is not
     * matched, and has posterior 0. If this is NULL, max_active_keys must be key_count. */
    const bp_templates *coarse;
    const int32_t *coarse_keys; /* [coarse->bank.count] */

    /* The maxima over `keys` and `coarse`, which bp_prepare_key_head sets. */
    size_t max_state_bytes, max_cost_count, max_template_count;
} bp_key_head;

void bp_prepare_key_head(bp_key_head *head);

enum { BP_KEY_HISTORY = 128 }; /* frames; a power of two */

typedef struct {
    const float *offset; /* [dims], subtracted from each unit embedding; the caller may change it */
    float *embeddings;   /* [BP_KEY_HISTORY][dims]: frame k, at unit length, is in row k % that */
    void *memory;        /* bp_key_stream_bytes, zero at first */
    /* These are zero at first. */
    int64_t frame_count;
    int64_t key_frame_count; /* frames matched, summed over keys, with those that were replayed */
} bp_key_stream;

size_t bp_key_stream_bytes(const bp_key_head *head);

/* Scores the next `frame_count` frames of the encoder's `embeddings`, `context` and `hidden`.
 * Fills posteriors[frame_count][BP_OTHER_TOKENS + key_count] and talk_logits[frame_count]. */
void bp_score_keys(const bp_key_head *head, bp_key_stream *stream, const float *embeddings,
                   const float *context, const float *hidden, int32_t frame_count,
                   float *posteriors, float *talk_logits);

/* Gives `key` one more template in this stream, in place of any earlier one; NULL removes that.
 * `recent` holds one template, no longer than the key's longest, and must outlive its use. */
void bp_set_recent_template(const bp_key_head *head, bp_key_stream *stream, int32_t key,
                            const bp_templates *recent);
