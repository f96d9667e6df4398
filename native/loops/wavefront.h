/* DTW of one pair in double precision, by anti-diagonals.
 *
 * No cell depends on another in its own anti-diagonal, so they fill the lanes. A diagonal is
 * indexed by row but stored from its first row on, so it needs no more room than the shorter
 * sequence. Only the last DIAGONALS are kept.
 */

/* With fewer accumulators, the loop would be bound by multiply-add latency. */
enum { BATCH_VECTORS = 2 };

/* What each cell carries besides its sum. */
enum carry {
    CARRY_NOTHING,
    CARRY_ORIGIN, /* the column where its path began */
    /* Its sum plus its cost again. Symmetric steps weigh the cell that a diagonal step enters, and
     * going backward that is the cell it leaves. */
    CARRY_DOUBLED,
};

/* Adds one dimension's term to `sum`. */
INLINE dvec add_cost_term(const int metric, dvec sum, dvec query_values, dvec reference_values)
{
    const dvec difference = query_values - reference_values;
    if (metric == BP_COSINE)
        return d_fma(query_values, reference_values, sum);
    if (metric == BP_MANHATTAN)
        return sum + d_abs(difference);
    return d_fma(difference, difference, sum);
}

INLINE dvec finalise_cost(int metric, int32_t dims, dvec sum)
{
    if (metric == BP_COSINE) /* A cost this small is rounding error. */
        return d_if_less(1 - sum, d_all((dims + 4.0) * DBL_EPSILON), d_all(0), 1 - sum);
    return metric == BP_EUCLIDEAN ? d_sqrt(sum) : sum;
}

/* `count` vectors of rows from `row` on, in each diagonal of a batch. */
INLINE void compute_batch_tile(const int metric, const int count, const pair_job *job,
                               int32_t diagonal, ptrdiff_t row, double *costs)
{
    const double *query = job->query + row;
    const double *reference = job->reference + (job->n - 1 - diagonal + row);
    dvec sums[BATCH_VECTORS][DIAGONALS];
    UNROLLED for (int v = 0; v < count; v++)
        UNROLLED for (int k = 0; k < DIAGONALS; k++)
            sums[v][k] = d_all(0);
    for (int32_t dim = 0; dim < job->dims; dim++) {
        UNROLLED for (int v = 0; v < count; v++) {
            const dvec query_values = d_load(query + v * DOUBLE_LANES);
            UNROLLED for (int k = 0; k < DIAGONALS; k++)
                sums[v][k] = add_cost_term(metric, sums[v][k], query_values,
                                           d_load_back(reference + v * DOUBLE_LANES, k));
        }
        query += job->query_stride;
        reference += job->reference_stride;
    }
    const size_t stride = job->diagonal_stride;
    const int32_t dims = job->dims, given_metric = job->options.metric;
    UNROLLED for (int v = 0; v < count; v++)
        UNROLLED for (int k = 0; k < DIAGONALS; k++)
            d_store(costs + k * stride + v * DOUBLE_LANES,
                    finalise_cost(given_metric, dims, sums[v][k]));
}

INLINE void compute_batch_tiles(const int metric, const pair_job *job, int32_t diagonal,
                                int32_t first, int32_t last)
{
    ptrdiff_t row = first;
    for (; row + DOUBLE_LANES <= last; row += BATCH_VECTORS * DOUBLE_LANES)
        compute_batch_tile(metric, BATCH_VECTORS, job, diagonal, row, job->costs + (row - first));
    if (row <= last)
        compute_batch_tile(metric, 1, job, diagonal, row, job->costs + (row - first));
}

/* The costs of DIAGONALS diagonals at once, since they read nearly the same frames. */
static __attribute__((noinline)) TARGET void
compute_batch_costs(const pair_job *job, int32_t diagonal, int32_t first, int32_t last)
{
    if (job->options.metric == BP_COSINE)
        compute_batch_tiles(BP_COSINE, job, diagonal, first, last);
    else if (job->options.metric == BP_MANHATTAN)
        compute_batch_tiles(BP_MANHATTAN, job, diagonal, first, last);
    else
        compute_batch_tiles(BP_SQEUCLIDEAN, job, diagonal, first, last);
}

/* With one value to a frame, a cost is cheaper to compute than to store. */
INLINE dvec compute_scalar_costs(const pair_job *job, int32_t diagonal, ptrdiff_t row)
{
    const double *reference_values = job->reference + (job->n - 1 - diagonal + row);
    const dvec difference = d_load(job->query + row) - d_load(reference_values);
    if (job->options.metric == BP_SQEUCLIDEAN)
        return difference * difference;
    return d_abs(difference);
}

/* sums[age] and carried[age] are the diagonal `age` before this one. */
INLINE void fill_diagonal(const int steps, const int carry, const int batched, const pair_job *job,
                          int32_t diagonal, int32_t first, int32_t last, const double *costs,
                          double *const *sums, double *const *carried)
{
    /* The ages and row offsets of the two predecessors that are not on the main diagonal step. */
    const int age = steps == BP_TYPE1 ? 3 : 1, up = steps == BP_TYPE1 ? 2 : 1;
    for (ptrdiff_t row = first; row <= last; row += DOUBLE_LANES) {
        const dvec cost = batched ? d_load(costs + row) : compute_scalar_costs(job, diagonal, row);
        dvec across = d_load((carry == CARRY_DOUBLED ? carried : sums)[2] + row - 1);
        if (steps == BP_SYMMETRIC && carry != CARRY_DOUBLED)
            across += cost;
        const dvec steep = d_load(sums[age] + row - up), flat = d_load(sums[age] + row - up + 1);
        const dvec best = d_min(across, steep), sum = d_min(best, flat) + cost;
        d_store(sums[0] + row, sum);
        if (carry == CARRY_DOUBLED)
            d_store(carried[0] + row, sum + cost);
        if (carry == CARRY_ORIGIN) {
            const dvec origin = d_if_less(steep, across, d_load(carried[age] + row - up),
                                          d_load(carried[2] + row - 1));
            d_store(carried[0] + row,
                    d_if_less(flat, best, d_load(carried[age] + row - up + 1), origin));
        }
    }
}

/* The ends of a diagonal move at most one row at a time, so this masks every stale cell. */
INLINE void pad_diagonal(double *cells, int32_t first, int32_t last)
{
    last = MAX(last, first - 1);
    cells[first - 2] = cells[first - 1] = cells[last + 1] = cells[last + 2] = INFINITY;
}

INLINE path_end sweep(const int steps, const int carry, const pair_job *shared_job)
{
    const pair_job local_job = *shared_job, *job = &local_job; /* no store can alias a local */
    const bp_options *options = &job->options;
    const int32_t m = job->m, n = job->n;
    double *sums[DIAGONALS], *carried[DIAGONALS];
    const size_t rows = (carry == CARRY_NOTHING ? 2 : 3) * DIAGONALS;
    for (size_t k = 0; k < rows * job->diagonal_stride; k += DOUBLE_LANES)
        d_store(job->costs + k, d_all(INFINITY));
    UNROLLED for (int age = 1; age < DIAGONALS; age++) {
        sums[age] = job->costs + (2 * DIAGONALS - age) * job->diagonal_stride + LEFT_PADDING;
        carried[age] = sums[age] + DIAGONALS * job->diagonal_stride;
    }

    path_end end = {INFINITY, 0};
    int32_t first = 0, last = -1, batch_first = 0;
    int32_t first_ends_at = get_last_column(get_row_limits(options, m, 0), n);
    int32_t next_begins_at = get_first_column(get_row_limits(options, m, 0), n);
    for (int32_t diagonal = 0; diagonal < m + n - 1; diagonal++) {
        while (first_ends_at < diagonal) {
            if (++first == m)
                return end;
            first_ends_at = first + get_last_column(get_row_limits(options, m, first), n);
        }
        if (last < m - 1 && next_begins_at <= diagonal && ++last < m - 1)
            next_begins_at = last + 1 + get_first_column(get_row_limits(options, m, last + 1), n);

        const size_t offset =
            (DIAGONALS + diagonal % DIAGONALS) * job->diagonal_stride + LEFT_PADDING;
        sums[0] = job->costs + offset - first;
        carried[0] = sums[0] + DIAGONALS * job->diagonal_stride;

        /* A path begins with a free diagonal step from row -1. */
        const int may_begin = first == 0 && (diagonal == 0 || options->free_begin);
        if (may_begin) {
            sums[2][-1] = 0;
            if (carry != CARRY_NOTHING)
                carried[2][-1] = diagonal;
        }
        if (job->dims == 1 && options->metric != BP_COSINE) {
            fill_diagonal(steps, carry, 0, job, diagonal, first, last, NULL, sums, carried);
        } else {
            if (diagonal % DIAGONALS == 0) {
                compute_batch_costs(shared_job, diagonal, first, MIN(last + DIAGONALS - 1, m - 1));
                batch_first = first;
            }
            const double *costs =
                job->costs + diagonal % DIAGONALS * job->diagonal_stride - batch_first;
            fill_diagonal(steps, carry, 1, job, diagonal, first, last, costs, sums, carried);
        }
        if (may_begin)
            sums[2][-1] = INFINITY;
        pad_diagonal(sums[0], first, last);
        if (carry == CARRY_DOUBLED)
            pad_diagonal(carried[0], first, last);

        if (job->table) {
            _Pragma("GCC unroll 4") for (ptrdiff_t row = first; row <= last; row++)
                job->table[row * (n - 1) + diagonal] = sums[0][row];
        }
        if (last == m - 1) {
            const int32_t column = diagonal - last;
            const double sum = (carry == CARRY_DOUBLED ? carried : sums)[0][last];
            if (sum < end.sum && (options->free_end || column == n - 1))
                end = (path_end){sum, column};
            if (carry == CARRY_ORIGIN) {
                job->ends[2 * (size_t)column] = sum;
                job->ends[2 * (size_t)column + 1] = carried[0][last];
            }
        }

        UNROLLED for (int age = DIAGONALS - 1; age > 0; age--) {
            sums[age] = sums[age - 1];
            carried[age] = carried[age - 1];
        }
    }
    return end;
}

static TARGET path_end sweep_pair(const pair_job *job)
{
    if (job->table && (job->options.window != BP_NO_WINDOW || job->options.steps == BP_TYPE1))
        for (double *cell = job->table, *end = cell + (size_t)job->m * job->n; cell < end; cell++)
            *cell = INFINITY;
    if (job->options.steps == BP_SYMMETRIC)
        return job->options.backward ? sweep(BP_SYMMETRIC, CARRY_DOUBLED, job)
                                     : sweep(BP_SYMMETRIC, CARRY_NOTHING, job);
    if (job->options.steps == BP_TYPE1)
        return job->ends ? sweep(BP_TYPE1, CARRY_ORIGIN, job) : sweep(BP_TYPE1, CARRY_NOTHING, job);
    return job->ends ? sweep(BP_TYPE2, CARRY_ORIGIN, job) : sweep(BP_TYPE2, CARRY_NOTHING, job);
}
