/* One pair of sequences: transposes them for the wavefront, and backtracks the best path. */
#include "internal.h"

static const double MAX_MAGNITUDE = 1e100;

/* An odd number of cache lines, so that the rows of an array do not evict each other. */
static size_t get_padded_stride(size_t count) { return count < 8 ? count : round_up(count, 8) | 8; }

static size_t get_diagonal_stride(int32_t m, int32_t n)
{
    return get_padded_stride(LEFT_PADDING + MIN(m, n) + RIGHT_PADDING);
}

size_t bp_align_pair_scratch_bytes(int32_t m, int32_t n, int32_t dims)
{
    const uint64_t doubles = ((uint64_t)get_padded_stride(m) + get_padded_stride(n)) * dims +
                             2 * (LEFT_PADDING + RIGHT_PADDING) +
                             (uint64_t)get_diagonal_stride(m, n) * 3 * DIAGONALS;
    return saturate_size(doubles * sizeof(double) + 3 * BP_ALIGNMENT);
}

void bp_compute_region(const bp_options *options, int32_t m, int32_t n, int32_t *bounds)
{
    bp_options forward = *options;
    forward.backward = 0;
    for (int32_t row = 0; row < m; row++) {
        const row_limits limits = get_row_limits(&forward, m, row);
        *bounds++ = get_first_column(limits, n);
        *bounds++ = get_last_column(limits, n);
    }
}

int32_t bp_find_invalid_frame(const bp_sequence *sequence)
{
    const size_t count = (size_t)sequence->frames * sequence->dims;
    if (sum_squares(sequence, 0, count) < MAX_MAGNITUDE) /* the fast path for valid input */
        return -1;
    size_t index = 0;
    for (int32_t frame = 0; frame < sequence->frames; frame++)
        for (int32_t dim = 0; dim < sequence->dims; dim++)
            if (!(fabs(load_value(sequence, index++)) <= MAX_MAGNITUDE))
                return frame;
    return -1;
}

/* Returns the sequence as [dims][stride], or NULL if a frame is invalid. */
static const double *transpose_sequence(int isa, const bp_sequence *sequence, int reverse,
                                        int metric, void **scratch)
{
    const size_t stride = get_padded_stride(sequence->frames);
    const size_t bytes = (LEFT_PADDING + sequence->dims * stride + RIGHT_PADDING) * sizeof(double);
    /* No result depends on the padding, but leftover denormals there would be slow. */
    double *out = (double *)memset(allocate_scratch(scratch, bytes), 0, bytes) + LEFT_PADDING;
    const double squares = bp_get_loops(isa)->transpose(sequence, reverse, metric, out, stride);
    return squares < MAX_MAGNITUDE || bp_find_invalid_frame(sequence) < 0 ? out : NULL;
}

static double compute_cell_cost(const pair_job *job, int32_t row, int32_t column)
{
    const int metric = job->options.metric;
    double sum = 0;
    for (int32_t dim = 0; dim < job->dims; dim++) {
        const double a = job->query[dim * job->query_stride + row];
        const double b = job->reference[dim * job->reference_stride + (job->n - 1 - column)];
        sum += metric == BP_COSINE      ? a * b
               : metric == BP_MANHATTAN ? fabs(a - b)
                                        : (a - b) * (a - b);
    }
    return metric == BP_COSINE ? 1 - sum : metric == BP_EUCLIDEAN ? sqrt(sum) : sum;
}

static inline double get_table_value(const pair_job *job, int32_t row, int32_t column)
{
    if (row < 0 || column < 0)
        return INFINITY;
    return job->table[(size_t)row * job->n + column];
}

/* Writes the path from the end of path[m + n][2] towards its start, and returns its length. */
static int32_t trace_back(const pair_job *job, int32_t column, intptr_t *path)
{
    /* The diagonal comes first, so that it wins a tie. */
    static const int32_t type1[3][2] = {{1, 1}, {2, 1}, {1, 2}};
    static const int32_t type2[3][2] = {{1, 1}, {1, 0}, {0, 1}};
    const bp_options *options = &job->options;
    const int32_t(*steps)[2] = options->steps == BP_TYPE1 ? type1 : type2;
    int32_t row = job->m - 1, length = 0;
    for (path += 2 * ((size_t)job->m + job->n);;) {
        *--path = column;
        *--path = row;
        length++;
        if (row == 0 && (column == 0 || options->free_begin))
            return length;
        double sums[3];
        for (int step = 0; step < 3; step++)
            sums[step] = get_table_value(job, row - steps[step][0], column - steps[step][1]);
        if (options->steps == BP_SYMMETRIC && row > 0 && column > 0)
            sums[0] += compute_cell_cost(job, row - options->backward, column - options->backward);
        int best = sums[1] < sums[0];
        if (sums[2] < sums[best])
            best = 2;
        row -= steps[best][0];
        column -= steps[best][1];
    }
}

double bp_align_pair(int isa, const bp_options *options, const bp_sequence *query,
                     const bp_sequence *reference, double *table, intptr_t *path,
                     int32_t *path_length, double *ends, void *scratch)
{
    const int32_t m = query->frames, n = reference->frames;
    pair_job job = {
        .options = *options, .m = m, .n = n, .dims = query->dims, .table = table, .ends = ends,
        .query_stride = get_padded_stride(m), .reference_stride = get_padded_stride(n),
        .diagonal_stride = get_diagonal_stride(m, n),
    };
    if (options->backward) {
        job.options.free_begin = options->free_end;
        job.options.free_end = options->free_begin;
    }
    job.query = transpose_sequence(isa, query, options->backward, options->metric, &scratch);
    job.reference =
        transpose_sequence(isa, reference, !options->backward, options->metric, &scratch);
    if (!job.query || !job.reference)
        return NAN;
    job.costs = allocate_scratch(&scratch, 3 * DIAGONALS * job.diagonal_stride * sizeof(double));
    if (!table && !ends && MIN(m, n) >= MIN_SERIES_FRAMES && is_plain_series(options, job.dims))
        return bp_get_loops(isa)->sweep_series(&job);

    const path_end end = bp_get_loops(isa)->sweep_pair(&job);
    if (path)
        *path_length = end.sum < INFINITY ? trace_back(&job, end.column, path) : 0;
    return options->steps == BP_SYMMETRIC ? end.sum / (m + n) : end.sum;
}
