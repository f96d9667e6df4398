/* barkpad's hot loops. cffi reads this file at build time, minus its # lines.
 *
 * The kernel has no state of its own and allocates nothing, so any thread may call it. The caller
 * owns every buffer and has checked every shape. Arrays are dense and row-major. `scratch` is any
 * memory of the size that the matching _scratch_bytes function gives.
 */
#ifndef BARKPAD_H
#define BARKPAD_H
#include <stddef.h>
#include <stdint.h>

/* ---- Instruction sets, slowest first ---- */

enum bp_isa { BP_SCALAR, BP_NEON, BP_SSE2, BP_AVX2, BP_AVX512, BP_ISA_COUNT };

/* The number of floats in one vector, or 0 if this build or this CPU lacks `isa`. */
int bp_get_lane_count(int isa);

/* ---- Dynamic time warping ---- */

enum bp_steps { BP_TYPE1, BP_TYPE2, BP_SYMMETRIC };
enum bp_metric { BP_EUCLIDEAN, BP_SQEUCLIDEAN, BP_COSINE, BP_MANHATTAN };
enum bp_window { BP_NO_WINDOW, BP_PARALLELOGRAM, BP_BAND };
enum { BP_MAX_FRAMES = 100000000 }; /* keeps the region's arithmetic within 32 bits */

typedef struct {
    int steps, metric, window;
    int32_t reach; /* the band's radius or the parallelogram's slack, up to BP_MAX_FRAMES */
    int free_begin, free_end; /* both 0 under BP_SYMMETRIC */
    int backward;             /* bp_align_pair only */
} bp_options;

typedef struct {
    const void *values; /* [frames][dims] */
    int is_double;      /* else float */
    int32_t frames, dims;
} bp_sequence;

/* The index of the first invalid frame, which holds NaN or a value beyond 1e100, or -1. The squares
 * of larger values, summed along a path, could overflow to infinity, which means "no path". */
int32_t bp_find_invalid_frame(const bp_sequence *sequence);

/* The first and last column that the window allows in each of m rows: bounds[m][2]. */
void bp_compute_region(const bp_options *options, int32_t m, int32_t n, int32_t *bounds);

/* The distance of one pair in double precision: infinity if no path exists, and NaN if a frame
 * is invalid. m and n are the frame counts of the query and the reference.
 *
 * Each output may be NULL. They count from the corner where the recursion starts, so all are
 * reversed under `backward`. Cells outside the region are infinite in `table`, and left alone in
 * `ends`.
 *   table[m][n]   the minimum cumulative cost of each cell
 *   path[m+n][2]  the best path, in the last *path_length rows; needs `table`
 *   ends[n][2]    the table's last row, and the column where each of those paths began;
 *                 not under BP_SYMMETRIC
 */
double bp_align_pair(int isa, const bp_options *options, const bp_sequence *query,
                     const bp_sequence *reference, double *table, intptr_t *path,
                     int32_t *path_length, double *ends, void *scratch);
size_t bp_align_pair_scratch_bytes(int32_t m, int32_t n, int32_t dims);

/* One DBA iteration. `members` holds sequences of lengths[count], end to end. Each of their
 * frames is added to sums[m][dims], and 1 to counts[m], at every frame of `centre` that it matches;
 * a frame of `centre` that a type-1 step skips takes its neighbours' matches.
 * Returns the first member that has no path, or -1. `backward` must be 0. */
int32_t bp_add_matches(int isa, const bp_options *options, const bp_sequence *centre,
                       const bp_sequence *members, const int32_t *lengths, int32_t count,
                       double *sums, double *counts, void *scratch);
size_t bp_add_matches_scratch_bytes(int32_t m, int32_t max_length, int32_t dims);

/* References side by side, one in each lane of a vector, in single precision. */
typedef struct {
    int isa, metric;
    int32_t count, dims, groups;
    const int32_t *lengths; /* [groups][lanes], ascending; 0 in the unused lanes */
    const int32_t *indices; /* [groups][lanes], each lane's reference */
    const int32_t *starts;  /* [groups + 1], each group's first frame; multiples of BP_TILE */
    const float *frames;    /* [starts[groups]][dims][lanes], aligned to BP_ALIGNMENT */
    const double *centre;   /* [dims], subtracted from each frame; 0 for BP_COSINE */
    double radius;          /* the maximum L2 norm of a centred frame */
} bp_bank;

enum { BP_TILE = 4, BP_ALIGNMENT = 64, BP_UNRESOLVED = -1 };

/* Fills distances[count] and returns the index of the minimum.
 *
 * A distance over `limit` becomes infinity; with `nearest_only`, so may any but the minimum. One
 * that single precision cannot resolve becomes NaN, and BP_UNRESOLVED is returned; use
 * bp_align_pair. The number of cells computed is added to *cells, unless that is NULL.
 */
int32_t bp_bank_search(const bp_bank *bank, const bp_options *options, const bp_sequence *query,
                       double limit, int nearest_only, double *distances, int64_t *cells,
                       void *scratch);
size_t bp_bank_search_scratch_bytes(const bp_bank *bank, int32_t m);

/* The last segment of the best segmentation of the query up to and including one frame. */
typedef struct {
    int32_t reference; /* the word that ends here, or -1 for a gap frame */
    int32_t start;     /* the frame where that word or gap frame starts */
    double total;
} bp_link;

/* One-pass connected-word DTW. `query` and gap_costs[m], which may hold infinity, follow the
 * `previous_frames` that earlier calls left in `states` and `links`. Appends m links.
 * Returns 0, or BP_UNRESOLVED if the frames are invalid, or do not fit single precision. */
int bp_bank_connect(const bp_bank *bank, const bp_sequence *query, const float *gap_costs,
                    float word_cost, float warp_cost, int32_t previous_frames, bp_link *links,
                    void *states, void *scratch);
size_t bp_bank_connect_states_bytes(const bp_bank *bank);
size_t bp_bank_connect_scratch_bytes(const bp_bank *bank, int32_t m);

/* Streaming subsequence DTW of a bank's references against an unbounded query. */
enum { BP_WEIGHT, BP_BOUND, BP_COLUMN_FIELDS };
enum { BP_DISTANCE, BP_SQUARED, BP_DURATION, BP_FRAME_COST, BP_MATCH_FIELDS };
enum { BP_PATH_FIELDS = 3 };

typedef struct {
    float warp_cost;
    /* [starts[groups]][BP_COLUMN_FIELDS][lanes], aligned to BP_ALIGNMENT. For each frame of a
     * reference: its weight, and the total at which a path is pruned there; 0 in padding. */
    const float *columns;
    /* State. `paths` is [2][starts[groups]][BP_PATH_FIELDS][lanes], aligned and infinite at first.
     * The rest are zero at first. */
    float *paths;
    int32_t *extents; /* [2][groups]: no path is alive from this column on */
    int32_t newest;   /* which of the two rows holds the last query frame */
    int64_t cells;    /* computed so far */
} bp_stream;

/* Fills matches[m][BP_MATCH_FIELDS][count] with the best path that ends at each of the query's
 * next m frames. Returns 0, or BP_UNRESOLVED, with `stream` unchanged, if the frames are invalid or
 * do not fit single precision. */
int bp_stream_feed(const bp_bank *bank, bp_stream *stream, const bp_sequence *query,
                   float *matches, void *scratch);
size_t bp_stream_scratch_bytes(const bp_bank *bank, int32_t m);

/* ---- Resampling ---- */

enum { BP_TAP_GROUP = 16 };

typedef struct {
    int32_t up, whole, part; /* outputs lie whole + part / up inputs apart; ARMv6 can't divide */
    int32_t shift, taps;     /* taps is a multiple of BP_TAP_GROUP */
    const float *weights;    /* [][taps]; row p >> shift is for an output p / up of a sample late */
} bp_resampler;

/* Fills out[count]. Each output reads `taps` inputs; the first is phase / up of a sample late. */
void bp_resample(const bp_resampler *filter, const float *in, int32_t phase, size_t count,
                 float *out);

#include "speech.h"

#include "key_head.h"

#endif
