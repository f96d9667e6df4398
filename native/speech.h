/* The loops that turn Bark energies into embeddings. It is part of barkpad.h. */

/* ---- A quantised 1-D convolution ---- */

/* Weights have 8 bits, with a scale for each output. Inputs are quantised to 16 bits, with a scale
 * for each frame. An output therefore depends only on the frames that it reads, and is the same,
 * bit for bit, on every instruction set. Its span is (width - 1) * dilation frames. */
typedef struct {
    int isa;
    int32_t inputs, outputs; /* channel counts */
    int32_t width, dilation;
    int32_t ahead; /* the residual is the input frame this far before the last that is read */
    int relu, residual;
    void *packed_weights; /* bp_packed_weights_bytes, aligned to BP_ALIGNMENT and zero at first */
} bp_convolution;

/* With more input channels, 32-bit sums would leave each input fewer than 12 bits. */
enum { BP_MAX_CHANNELS = 8192 };

/* Quantises the finite weights[outputs][inputs][width] and copies bias[outputs] into
 * layer->packed_weights, in the layout of layer->isa. */
void bp_pack_weights(const bp_convolution *layer, const float *weights, const float *bias);
size_t bp_packed_weights_bytes(const bp_convolution *layer);

/* in[frame_count + span][inputs] to out[frame_count][outputs], which must not overlap. An output
 * that reads a frame with NaN or infinity is NaN. */
void bp_convolve(const bp_convolution *layer, const float *in, int32_t frame_count, float *out,
                 void *scratch);
size_t bp_convolve_scratch_bytes(const bp_convolution *layer, int32_t frame_count);

/* ---- A stack of causal convolutions ---- */

typedef struct {
    int32_t layer_count; /* at least 1 */
    const bp_convolution *layers;
} bp_convolution_stack;

/* in[frame_count][the first layer's inputs] to out[frame_count][the last layer's outputs].
 *
 * `history` holds each layer's last `span` input frames. It is zero at first. */
void bp_apply_convolutions(const bp_convolution_stack *stack, void *history, const float *in,
                           int32_t frame_count, float *out, void *scratch);
size_t bp_convolution_history_bytes(const bp_convolution_stack *stack);
size_t bp_apply_convolutions_scratch_bytes(const bp_convolution_stack *stack);

/* ---- A stack of the encoder's blocks ---- */

enum { BP_BLOCK_TAPS = 7 };

/* A causal depthwise convolution, RMS normalisation and two layers, added to the input. */
typedef struct {
    int32_t dilation;
    const float *depthwise; /* [BP_BLOCK_TAPS][channels], oldest tap first */
    const bp_convolution *expansion, *projection; /* of width 1 */
} bp_block;

typedef struct {
    int32_t block_count;
    const bp_block *blocks;
    const bp_convolution *output; /* of width 1; it reads the last block's output, normalised */
    float epsilon;                /* added to the mean square in normalising */
} bp_block_stack;

/* Passes hidden[frame_count][channels] through the blocks in place, and fills
 * out[frame_count][outputs].
 *
 * `history` holds each block's last (BP_BLOCK_TAPS - 1) * dilation input frames, zero at first.
 */
void bp_apply_blocks(const bp_block_stack *stack, float *history, float *hidden,
                     int32_t frame_count, float *out, void *scratch);
size_t bp_apply_blocks_scratch_bytes(const bp_block_stack *stack, int32_t frame_count);

/* ---- Level tracking ---- */

enum { BP_BANDS = 32, BP_GROUP_BANDS = 4, BP_FLOOR_BLOCKS = 5 };

/* The stream's levels at one frame. The first three are powers. */
typedef struct {
    float floor[BP_BANDS]; /* the noise floor of each band */
    float peak;            /* a decaying maximum of the frame power */
    float background;      /* a low quantile of recent frame powers */
    float rise;            /* the ratio of the peak to its previous value */
    float activity[2];     /* moving averages: frames over the floor, and weak ones among them */
    float active;          /* 1 if this frame and the last are both over the floor, else 0 */
} bp_levels;

typedef struct {
    /* Settings; barkpad.speech.levels explains them. Ratios are of power. */
    float silence, audible, smoothing, over_floor, peak_decay, background_up, background_down;
    float weak_ratio, activity_rate;
    int32_t opening_frames, block_frames;
    /* State, all zero at first. */
    float smooth[BP_BANDS], minima[BP_BANDS][BP_FLOOR_BLOCKS], peak, background, activity[2];
    int32_t age, block_age, was_above_floor;
} bp_level_follower;

/* energies[frame_count][BP_BANDS] to levels[frame_count]. */
void bp_follow_levels(bp_level_follower *state, const float *energies, int32_t frame_count,
                      bp_levels *levels);
