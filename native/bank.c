/* One query against a bank: prepares the query, orders the groups and normalises the sums. */
#include "internal.h"

/* Single precision resolves a cell's cost to about 1e-7 of the frames' norm. Distances whose
 * mean cell cost is under this fraction of that norm are left to double precision. */
static const double MIN_RELATIVE_COST = 2e-3;
/* Outside these norms, squares come near to overflow or underflow. */
static const double MIN_RADIUS = 1e-12, MAX_RADIUS = 1e12;
/* Covers the rounding of a bound, so that a tie is never abandoned. */
static const double BOUND_MARGIN = 1 + 1e-6;

static size_t count_vector_bytes(const bp_bank *bank)
{
    return bp_get_loops(bank->isa)->lanes * sizeof(float);
}

static size_t count_query_bytes(const bp_bank *bank, int32_t m)
{
    return round_up(m, STRIP_ROWS) * bank->dims * sizeof(float);
}

static size_t count_strip_bytes(const bp_bank *bank)
{
    const size_t max_length = bank->starts[bank->groups] - bank->starts[bank->groups - 1];
    return 2 * STRIP_ROWS * (STRIP_MARGIN + max_length) * count_vector_bytes(bank);
}

static size_t count_row_bytes(const bp_bank *bank)
{
    return bank->starts[bank->groups] * count_vector_bytes(bank);
}

size_t bp_bank_search_scratch_bytes(const bp_bank *bank, int32_t m)
{
    return count_query_bytes(bank, m) + count_strip_bytes(bank) + 2 * BP_ALIGNMENT;
}

size_t bp_bank_connect_states_bytes(const bp_bank *bank)
{
    return saturate_size((uint64_t)2 * count_row_bytes(bank) + BP_ALIGNMENT);
}

size_t bp_bank_connect_scratch_bytes(const bp_bank *bank, int32_t m)
{
    return saturate_size(count_query_bytes(bank, m) + (uint64_t)STRIP_ROWS * count_row_bytes(bank) +
                       2 * BP_ALIGNMENT);
}

/* Centres or scales one frame as the bank's were, and returns its squared norm before scaling. */
#define DEFINE_PREPARE_FRAME(name, type)                                                           \
    static inline double name(const bp_bank *bank, const type *frame, float *restrict out)         \
    {                                                                                              \
        const int32_t dims = bank->dims;                                                           \
        const double *centre = bank->centre;                                                       \
        double sums[4] = {0};                                                                      \
        int32_t dim = 0;                                                                           \
        for (; dim + 4 <= dims; dim += 4)                                                          \
            for (int k = 0; k < 4; k++)                                                            \
                sums[k] += (frame[dim + k] - centre[dim + k]) * (frame[dim + k] - centre[dim + k]);\
        for (; dim < dims; dim++)                                                                  \
            sums[0] += (frame[dim] - centre[dim]) * (frame[dim] - centre[dim]);                    \
        const double square = (sums[0] + sums[2]) + (sums[1] + sums[3]);                           \
        const double scale = bank->metric == BP_COSINE && square > 0 ? 1 / sqrt(square) : 1;       \
        for (dim = 0; dim < dims; dim++)                                                           \
            out[dim] = (float)((frame[dim] - centre[dim]) * scale);                                \
        return square;                                                                             \
    }
DEFINE_PREPARE_FRAME(prepare_float_frame, float)
DEFINE_PREPARE_FRAME(prepare_double_frame, double)

/* Fills `out` with the prepared query. Returns the maximum norm of its frames and the bank's, or
 * NaN if the query is invalid. */
static double prepare_query(const bp_bank *bank, const bp_sequence *query, float *out)
{
    const size_t dims = bank->dims, used = query->frames * dims;
    double max_square = 0, total = 0;
    for (size_t offset = 0; offset < used; offset += dims) {
        const double square =
            query->is_double
                ? prepare_double_frame(bank, (const double *)query->values + offset, out + offset)
                : prepare_float_frame(bank, (const float *)query->values + offset, out + offset);
        max_square = MAX(max_square, square);
        total += square;
    }
    if (!(total < MAX_RADIUS) && bp_find_invalid_frame(query) >= 0)
        return NAN;
    memset(out + used, 0, count_query_bytes(bank, query->frames) - used * sizeof(float));
    return bank->metric == BP_COSINE ? 1 : MAX(sqrt(max_square), bank->radius);
}

static int fits_single_precision(double radius)
{
    return radius == 0 || (radius >= MIN_RADIUS && radius <= MAX_RADIUS);
}

static double get_min_resolved_distance(const bp_options *options, int32_t m, double radius)
{
    const double cost = MIN_RELATIVE_COST * radius;
    return (options->metric == BP_SQEUCLIDEAN ? cost * cost : cost) *
           (options->steps == BP_SYMMETRIC ? 1 : m);
}

/* The group whose references are about as long as the query, and so likeliest to hold the best. */
static int32_t find_closest_length_group(const bp_bank *bank, int lanes, int32_t m)
{
    int32_t group = 0;
    while (group < bank->groups - 1 && bank->lengths[(group + 1) * lanes - 1] < m)
        group++;
    return group;
}

int32_t bp_bank_search(const bp_bank *bank, const bp_options *options, const bp_sequence *query,
                       double limit, int nearest_only, double *distances, int64_t *cells,
                       void *scratch)
{
    const loops *isa = bp_get_loops(bank->isa);
    const int32_t m = query->frames;
    float *prepared = allocate_scratch(&scratch, count_query_bytes(bank, m));
    const double radius = prepare_query(bank, query, prepared);
    if (!fits_single_precision(radius)) {
        for (int32_t index = 0; index < bank->count; index++)
            distances[index] = NAN;
        return BP_UNRESOLVED;
    }
    search_job job = {
        bank, options, prepared, m, allocate_scratch(&scratch, count_strip_bytes(bank)), 0};
    const double resolved = get_min_resolved_distance(options, m, radius);
    const int32_t first_group = find_closest_length_group(bank, isa->lanes, m);
    double minimum = INFINITY;
    int32_t nearest = 0, has_unresolved = 0;

    for (int32_t visit = 0; visit < bank->groups; visit++) {
        const int32_t group = visit <= first_group ? first_group - visit : visit;
        const int32_t *lengths = bank->lengths + group * isa->lanes;
        /* An unresolved distance may be an underestimate, so it must not prune others. */
        const double bound = MAX(nearest_only ? MIN(minimum, limit) : limit, 2 * resolved);
        float bounds[MAX_LANES], sums[MAX_LANES];
        double weights[MAX_LANES];
        for (int lane = 0; lane < isa->lanes; lane++) {
            weights[lane] = options->steps == BP_SYMMETRIC ? m + lengths[lane] : 1;
            bounds[lane] = (float)MIN(bound * weights[lane] * BOUND_MARGIN, FLT_MAX);
        }
        isa->search_group(&job, group, bounds, sums);
        for (int lane = 0; lane < isa->lanes; lane++) {
            if (lengths[lane] == 0)
                continue;
            const int32_t index = bank->indices[group * isa->lanes + lane];
            const double distance = sums[lane] / weights[lane];
            distances[index] = distance < resolved ? NAN : distance > limit ? INFINITY : distance;
            has_unresolved |= distance < resolved;
            if (distance < minimum || (distance == minimum && index < nearest)) {
                minimum = distance;
                nearest = index;
            }
        }
    }
    if (cells)
        *cells += job.cells;
    return has_unresolved ? BP_UNRESOLVED : minimum > limit ? 0 : nearest;
}

int bp_bank_connect(const bp_bank *bank, const bp_sequence *query, const float *gap_costs,
                    float word_cost, float warp_cost, int32_t previous_frames, bp_link *links,
                    void *states, void *scratch)
{
    float *prepared = allocate_scratch(&scratch, count_query_bytes(bank, query->frames));
    if (!fits_single_precision(prepare_query(bank, query, prepared)))
        return BP_UNRESOLVED;
    connect_job job = {
        .bank = bank,
        .query = prepared,
        .gap_costs = gap_costs,
        .m = query->frames,
        .word_cost = word_cost,
        .warp_cost = warp_cost,
        .previous_frames = previous_frames,
        .links = links,
    };
    job.costs = allocate_scratch(&scratch, STRIP_ROWS * count_row_bytes(bank));
    job.states = allocate_scratch(&states, 2 * count_row_bytes(bank));
    bp_get_loops(bank->isa)->connect(&job);
    return 0;
}

size_t bp_stream_scratch_bytes(const bp_bank *bank, int32_t m)
{
    return saturate_size((uint64_t)count_query_bytes(bank, m) + count_strip_bytes(bank) +
                         2 * BP_ALIGNMENT);
}

int bp_stream_feed(const bp_bank *bank, bp_stream *stream, const bp_sequence *query,
                   float *matches, void *scratch)
{
    float *prepared = allocate_scratch(&scratch, count_query_bytes(bank, query->frames));
    if (!fits_single_precision(prepare_query(bank, query, prepared)))
        return BP_UNRESOLVED;
    match_job job = {bank, stream, prepared, allocate_scratch(&scratch, count_strip_bytes(bank)),
                     matches};
    for (int32_t frame = 0; frame < query->frames; frame++) {
        bp_get_loops(bank->isa)->match_frame(&job);
        job.query += bank->dims;
        job.matches += (size_t)BP_MATCH_FIELDS * bank->count;
    }
    return 0;
}
