/* What the portable code shares with the loops that are compiled once for each instruction set. */
#ifndef BARKPAD_INTERNAL_H
#define BARKPAD_INTERNAL_H
#include <float.h>
#include <math.h>
#include <string.h>

#include "barkpad.h"

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define UNROLLED _Pragma("GCC unroll 16")

enum {
    MAX_LANES = 16,
    STRIP_ROWS = 4,     /* query frames that the bank handles at once */
    STRIP_MARGIN = 2,   /* the longest step back */
    SERIES_COLUMNS = 6, /* reference frames that a plain series handles at once */
    DIAGONALS = 4,      /* the one being computed and the three that a step can come from */
    LEFT_PADDING = 8,   /* doubles before a row of a pair's arrays, for steps back */
    RIGHT_PADDING = 16, /* and after it, for a batch and a vector that overshoot */
};

enum {
    GROUP_CHANNELS = 4,  /* input channels in one multiply-accumulate step of a convolution */
    CHUNK_CHANNELS = 16, /* input channels in one iteration of its inner loop */
};

static inline size_t round_up(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

/* On a 32-bit system an oversized request must fail to allocate, not overflow. */
static inline size_t saturate_size(uint64_t bytes) { return (size_t)MIN(bytes, PTRDIFF_MAX); }

/* Bump allocation: returns an aligned block of *scratch, skipping up to BP_ALIGNMENT bytes. */
static inline void *allocate_scratch(void **scratch, size_t bytes)
{
    char *block = (char *)*scratch + (-(uintptr_t)*scratch & (BP_ALIGNMENT - 1));
    *scratch = block + bytes;
    return block;
}

static inline double load_value(const bp_sequence *sequence, size_t index)
{
    return sequence->is_double ? ((const double *)sequence->values)[index]
                               : ((const float *)sequence->values)[index];
}

static inline double sum_squares(const bp_sequence *sequence, size_t offset, size_t count)
{
    double sums[8] = {0};
    for (; count >= 8; count -= 8, offset += 8)
        for (int k = 0; k < 8; k++)
            sums[k] += load_value(sequence, offset + k) * load_value(sequence, offset + k);
    for (; count; count--, offset++)
        sums[0] += load_value(sequence, offset) * load_value(sequence, offset);
    for (int k = 0; k < 4; k++)
        sums[k] += sums[k + 4];
    return (sums[0] + sums[2]) + (sums[1] + sums[3]);
}

/* The factor that scales values[count] to unit length. It is finite even if they are all zero. */
static inline float compute_inverse_norm(const float *values, size_t count)
{
    const bp_sequence sequence = {.values = values};
    return (float)(1 / (sqrt(sum_squares(&sequence, 0, count)) + 1e-9));
}

/* Shifts values[count] into the end of history[size]. */
static inline void append_history(float *history, size_t size, const float *values, size_t count)
{
    const size_t added = MIN(count, size), kept = size - added;
    memmove(history, history + added, kept * sizeof(float));
    memcpy(history + kept, values + count - added, added * sizeof(float));
}

/* The columns allowed in one row, for a reference of any length n: those within [first, last] and
 * within [n + first_from_end, n + last_from_end]. All four are non-decreasing in the row. */
typedef struct {
    int32_t first, last, first_from_end, last_from_end;
} row_limits;

static inline row_limits get_row_limits(const bp_options *options, int32_t m, int32_t row)
{
    row_limits limits = {0, BP_MAX_FRAMES, -BP_MAX_FRAMES, -1};
    const int32_t reach = options->reach, rows_left = m - 1 - row;
    if (options->window == BP_BAND && options->backward) {
        limits.first_from_end = -1 - rows_left - reach;
        limits.last_from_end = MIN(-1, -1 - rows_left + reach);
    } else if (options->window == BP_BAND) {
        limits.first = MAX(0, row - reach);
        limits.last = row + reach;
    } else if (options->window == BP_PARALLELOGRAM || options->steps == BP_TYPE1) {
        /* Type-1 steps cannot leave the parallelogram, so they are always pruned to it. */
        limits.first = MAX(0, (row + 1) / 2 - reach);
        limits.last_from_end = MIN(-1, -1 - (rows_left + 1) / 2 + reach);
        if (!options->free_begin)
            limits.last = 2 * row + reach;
        if (!options->free_end)
            limits.first_from_end = -1 - 2 * rows_left - reach;
    }
    return limits;
}

static inline int32_t get_first_column(row_limits limits, int32_t n)
{
    return MAX(limits.first, n + limits.first_from_end);
}

static inline int32_t get_last_column(row_limits limits, int32_t n)
{
    return MIN(limits.last, n + limits.last_from_end);
}

/* One pair, laid out so that the cells of an anti-diagonal read neighbouring values. */
typedef struct {
    bp_options options; /* with the ends swapped if backward */
    int32_t m, n, dims;
    const double *query, *reference; /* [dims][stride]; the reference runs from last to first */
    size_t query_stride, reference_stride;
    double *costs; /* [DIAGONALS][diagonal_stride]; as many sums follow, and then what they carry */
    size_t diagonal_stride;
    double *table, *ends;
} pair_job;

/* For sweep_series. It is the square of the most lanes, so every lane's band has a row. */
enum { MIN_SERIES_FRAMES = 64 };

/* Whether loops/series.h applies. */
static inline int is_plain_series(const bp_options *options, int32_t dims)
{
    return dims == 1 && options->steps == BP_TYPE2 && options->metric != BP_COSINE &&
           options->window == BP_NO_WINDOW && !options->free_begin && !options->free_end;
}

/* One plain series against several, one in each lane. Each array is of aligned vectors. */
typedef struct {
    int metric;
    size_t row_count, column_count; /* column_count is a multiple of SERIES_COLUMNS */
    double *query, *column;         /* [row_count]; `column` is scratch */
    double *references;             /* [column_count] */
    double *tables;                 /* [row_count][stride] */
    size_t stride;
} series_job;

typedef struct {
    double sum;
    int32_t column;
} path_end;

typedef struct {
    const bp_bank *bank;
    const bp_options *options;
    const float *query; /* [m, rounded up to STRIP_ROWS][dims] */
    int32_t m;
    void *strips; /* [2][STRIP_ROWS][MARGIN + the longest group] vectors */
    int64_t cells;
} search_job;

typedef struct {
    const bp_bank *bank;
    const float *query, *gap_costs;
    int32_t m, previous_frames; /* the new frames, and those already in `states` and `links` */
    float word_cost, warp_cost;
    void *costs;  /* [STRIP_ROWS][all groups' frames] vectors */
    void *states; /* [all groups' frames][2] vectors */
    bp_link *links;
} connect_job;

typedef struct {
    const bp_bank *bank;
    bp_stream *stream;
    const float *query; /* one frame, or NULL if `costs` is given */
    void *costs;        /* vectors: scratch for the longest group, or all groups' given costs */
    float *matches;     /* [BP_MATCH_FIELDS][count] */
} match_job;

/* A convolution's input. Within a chunk of channels, consecutive frames are a constant distance
 * apart, so one register addresses a whole tile of frames: ARMv6 has none to spare. */
typedef struct {
    int16_t *values; /* [chunks][capacity][CHUNK_CHANNELS] */
    float *scales;   /* [capacity]; a frame is its values times its scale */
    size_t capacity; /* in frames */
} quantised_frames;

static inline size_t count_chunks(const bp_convolution *layer)
{
    return ((size_t)layer->inputs + CHUNK_CHANNELS - 1) / CHUNK_CHANNELS;
}

/* Packed weights are a series of blocks, each for `block_outputs` outputs: their biases and their
 * scales as floats, and then int8_t [width][chunks * CHUNK_CHANNELS / GROUP_CHANNELS][vectors]
 * groups. A group holds GROUP_CHANNELS weights for each lane, in the order of WEIGHT_OFFSET. */
static inline size_t count_block_bytes(const bp_convolution *layer, size_t block_outputs)
{
    return block_outputs *
           (2 * sizeof(float) + layer->width * count_chunks(layer) * CHUNK_CHANNELS);
}

typedef struct {
    const bp_convolution *layer;
    quantised_frames input; /* output frame k reads its frames k to k + span */
    const float *residuals; /* [frame_count][outputs], or NULL */
    int32_t frame_count;
    float *out; /* [frame_count][outputs] */
} convolution_job;

typedef struct {
    int lanes, double_lanes;
    /* Fills out[dims][stride], and returns at least the sum of the given values' squares. */
    double (*transpose)(const bp_sequence *sequence, int reverse, int metric, double *out,
                        size_t stride);
    path_end (*sweep_pair)(const pair_job *job);
    double (*sweep_series)(const pair_job *job); /* the sum; `costs` is its scratch */
    void (*fill_series_tables)(const series_job *job);
    /* Fills sums[lanes]. A sum over that lane's bound may come back as infinity. */
    void (*search_group)(search_job *job, int32_t group, const float *bounds, float *sums);
    void (*connect)(const connect_job *job);
    void (*match_frame)(const match_job *job);
    size_t (*count_packed_bytes)(const bp_convolution *layer);
    void (*pack_weights)(const bp_convolution *layer, const float *weights, const float *bias);
    /* Stores frame[layer->inputs] as frame `index` of `out`. */
    void (*quantise_frame)(const bp_convolution *layer, const float *frame,
                           const quantised_frames *out, size_t index);
    void (*convolve)(const convolution_job *job);
} loops;

extern const loops bp_scalar_loops, bp_neon_loops, bp_sse2_loops, bp_avx2_loops, bp_avx512_loops;

const loops *bp_get_loops(int isa);

#endif
