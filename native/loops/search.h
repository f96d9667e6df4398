/* DTW of one query against a group of references, one in each lane.
 *
 * The table is filled a strip of rows at a time, and only two strips are kept. Within a strip the
 * rows advance together, which hides the latency of each cell's left neighbour. Only the columns
 * that some lane's region allows are computed, less those that can't stay under its bound.
 */

typedef struct {
    vec *cells; /* [STRIP_ROWS][stride], with MARGIN columns before column 0 */
    int32_t first, stop;
} strip;

/* Where a strip's costs come from. With one value to a frame, they are cheaper to compute than to
 * store. */
enum cost_source { STORED_COSTS, SQUARED_DIFFERENCES, ABSOLUTE_DIFFERENCES };

/* A strip's state as it advances along the columns. */
typedef struct {
    const vec *references, *one_up, *two_up;
    vec *cells;
    size_t stride;
    vec query[STRIP_ROWS], first[STRIP_ROWS], last[STRIP_ROWS];
    vec left[STRIP_ROWS], far_left[STRIP_ROWS];
    vec seed, later_seed; /* for the top row's predecessors: 0 where a path may begin */
} strip_state;

/* Sums the columns from `start` to `stop`. Unless `is_edge`, all lie within every lane's region,
 * and no path begins in them. */
INLINE void accumulate_columns(const int steps, const int source, const int is_edge,
                               strip_state *state, ptrdiff_t start, ptrdiff_t stop)
{
    const vec infinity = v_all(INFINITY), *one_up = state->one_up, *two_up = state->two_up;
    vec *left = state->left, *far_left = state->far_left, position = v_all(start);
    for (ptrdiff_t column = start; column < stop; column++) {
        vec sums[STRIP_ROWS];
        UNROLLED for (int r = 0; r < STRIP_ROWS; r++) {
            vec *cell = state->cells + r * state->stride + column, cost;
            if (source == STORED_COSTS) {
                cost = *cell;
            } else {
                cost = v_sub(state->references[column], state->query[r]);
                if (source == SQUARED_DIFFERENCES)
                    cost = v_mul(cost, cost);
                else
                    cost = v_abs(cost);
            }
            vec best = r == 0 ? one_up[column - 1] : left[r - 1];
            if (is_edge) {
                cost = v_if_less(state->last[r], position, infinity,
                                 v_if_less(position, state->first[r], infinity, cost));
                best = r == 0 ? v_min(best, state->seed) : best;
            }
            if (steps == BP_TYPE1) {
                best = v_min(best, r < 2 ? (r == 0 ? two_up : one_up)[column - 1] : left[r - 2]);
                best = v_min(best, r == 0 ? one_up[column - 2] : far_left[r - 1]);
            } else {
                if (steps == BP_SYMMETRIC)
                    best = v_add(best, cost);
                best = v_min(v_min(best, r == 0 ? one_up[column] : sums[r - 1]), left[r]);
            }
            *cell = sums[r] = v_add(best, cost);
        }
        UNROLLED for (int r = 0; r < STRIP_ROWS; r++) {
            far_left[r] = left[r];
            left[r] = sums[r];
        }
        if (is_edge) {
            state->seed = state->later_seed;
            position = v_add(position, v_all(1));
        }
    }
}

/* The lanes from `low` to `high` are those that may have a path. */
typedef struct {
    int32_t group;
    int low, high;
    vec lengths;
    size_t stride;
} lane_group;

/* Fills the `current` strip with sums. With STORED_COSTS it holds the costs at first. */
INLINE void accumulate(const int steps, const int source, const search_job *job,
                       const lane_group *lanes, int32_t top_row, strip previous, strip current)
{
    const bp_bank *bank = job->bank;
    const int32_t *lengths = bank->lengths + lanes->group * LANES;
    strip_state state;
    state.references = (const vec *)bank->frames + bank->starts[lanes->group];
    state.one_up = previous.cells + (STRIP_ROWS - 1) * lanes->stride;
    state.two_up = state.one_up - lanes->stride;
    state.cells = current.cells;
    state.stride = lanes->stride;
    int32_t inner_start = top_row == 0 ? current.stop : current.first, inner_stop = current.stop;
    UNROLLED for (int r = 0; r < STRIP_ROWS; r++) {
        const row_limits limits =
            get_row_limits(job->options, job->m, MIN(top_row + r, job->m - 1));
        state.query[r] = v_all(job->query[top_row + r]);
        state.first[r] =
            v_max(v_all(limits.first), v_add(lanes->lengths, v_all(limits.first_from_end)));
        state.last[r] =
            v_min(v_all(limits.last), v_add(lanes->lengths, v_all(limits.last_from_end)));
        state.left[r] = state.far_left[r] = v_all(INFINITY);
        inner_start = MAX(inner_start, get_first_column(limits, lengths[lanes->high]));
        inner_stop = MIN(inner_stop, get_last_column(limits, lengths[lanes->low]) + 1);
    }
    state.later_seed = v_all(top_row == 0 && job->options->free_begin ? 0 : INFINITY);
    state.seed = v_min(state.later_seed, v_all(top_row == 0 && current.first == 0 ? 0 : INFINITY));

    inner_start = MIN(inner_start, current.stop);
    inner_stop = MAX(inner_stop, inner_start);
    accumulate_columns(steps, source, 1, &state, current.first, inner_start);
    accumulate_columns(steps, source, 0, &state, inner_start, inner_stop);
    accumulate_columns(steps, source, 1, &state, inner_stop, current.stop);
}

INLINE void fill_strip(const search_job *job, const lane_group *lanes, int32_t row, strip previous,
                       strip current)
{
    const bp_bank *bank = job->bank;
    const int steps = job->options->steps;
    if (steps == BP_TYPE2 && bank->dims == 1 && bank->metric != BP_COSINE) {
        if (bank->metric == BP_SQEUCLIDEAN)
            accumulate(BP_TYPE2, SQUARED_DIFFERENCES, job, lanes, row, previous, current);
        else
            accumulate(BP_TYPE2, ABSOLUTE_DIFFERENCES, job, lanes, row, previous, current);
        return;
    }
    compute_strip_costs(bank, lanes->group, job->query + (size_t)row * bank->dims, current.first,
                        current.stop, current.cells, lanes->stride);
    if (steps == BP_TYPE1)
        accumulate(BP_TYPE1, STORED_COSTS, job, lanes, row, previous, current);
    else if (steps == BP_TYPE2)
        accumulate(BP_TYPE2, STORED_COSTS, job, lanes, row, previous, current);
    else
        accumulate(BP_SYMMETRIC, STORED_COSTS, job, lanes, row, previous, current);
}

/* Makes the strip's last two rows infinite wherever the strip below reads outside it. */
INLINE void pad_strip(strip previous, strip next, size_t stride)
{
    vec *one_up = previous.cells + (STRIP_ROWS - 1) * stride, *two_up = one_up - stride;
    for (ptrdiff_t column = next.first - STRIP_MARGIN; column < previous.first; column++)
        one_up[column] = two_up[column] = v_all(INFINITY);
    for (ptrdiff_t column = previous.stop; column < next.stop; column++)
        one_up[column] = two_up[column] = v_all(INFINITY);
}

/* The first column in which some lane is within its bound, or `stop` if there is none. */
INLINE int32_t find_first_live_column(strip filled, size_t stride, int steps, vec bounds)
{
    const vec *last_row = filled.cells + (STRIP_ROWS - 1) * stride;
    /* A type-1 step can jump over the last row. */
    const vec *other_row = steps == BP_TYPE1 ? last_row - stride : last_row;
    int32_t column = filled.first;
    while (column < filled.stop && v_all_less(bounds, v_min(last_row[column], other_row[column])))
        column++;
    return column;
}

/* Whether the window leaves both the first and the last row a cell in which to start or end. */
INLINE int might_have_path(const search_job *job, int32_t n)
{
    const row_limits top = get_row_limits(job->options, job->m, 0);
    const row_limits bottom = get_row_limits(job->options, job->m, job->m - 1);
    return get_first_column(top, n) <= get_last_column(top, n) &&
           (job->options->free_end ? get_first_column(bottom, n) : n - 1) <=
               get_last_column(bottom, n);
}

static TARGET void search_group(search_job *job, int32_t group, const float *bounds, float *sums)
{
    const bp_bank *bank = job->bank;
    const bp_options *options = job->options;
    const int32_t m = job->m, *lengths = bank->lengths + group * LANES;
    v_store(sums, v_all(INFINITY));

    int low = 0, high = LANES - 1;
    while (low <= high && (lengths[low] == 0 || !might_have_path(job, lengths[low])))
        low++;
    while (low < high && !might_have_path(job, lengths[high]))
        high--;
    if (low > high)
        return;

    const size_t stride = STRIP_MARGIN + bank->starts[group + 1] - bank->starts[group];
    const vec lane_lengths = load_group_lengths(bank, group);
    const lane_group lanes = {group, low, high, lane_lengths, stride};
    /* The other lanes' sums mean nothing, so they are always over their bounds. */
    const vec lane_bounds =
        v_if_less(lane_lengths, v_all(lengths[low]), v_all(-1),
                  v_if_less(v_all(lengths[high]), lane_lengths, v_all(-1), v_load(bounds)));
    strip previous = {(vec *)job->strips + STRIP_MARGIN, 0, 0};
    strip current = {previous.cells + STRIP_ROWS * stride, 0, 0};
    for (int32_t row = 0, first_live = 0;; row += STRIP_ROWS) {
        const int32_t rows = MIN(STRIP_ROWS, m - row);
        const int32_t first = get_first_column(get_row_limits(options, m, row), lengths[low]);
        current.first = MAX(first, first_live) / TILE_COLUMNS * TILE_COLUMNS;
        current.stop =
            get_last_column(get_row_limits(options, m, row + rows - 1), lengths[high]) + 1;
        if (current.first >= current.stop)
            return;
        job->cells += (int64_t)rows * (current.stop - current.first) * (high - low + 1);

        pad_strip(previous, current, stride);
        fill_strip(job, &lanes, row, previous, current);
        if (row + rows == m)
            break;

        first_live = find_first_live_column(current, stride, options->steps, lane_bounds);
        if (first_live == current.stop)
            return;
        vec *free_cells = previous.cells;
        previous = current;
        current.cells = free_cells;
    }

    const vec *last_row = current.cells + (m - 1) % STRIP_ROWS * stride;
    const vec earliest_end = v_sub(lane_lengths, v_all(options->free_end ? INFINITY : 1));
    vec minimum = v_all(INFINITY);
    for (int32_t column = current.first; column < current.stop; column++)
        minimum = v_if_less(v_all(column), earliest_end, minimum, v_min(minimum, last_row[column]));
    /* A sum over its bound may have missed a cheaper path through the columns that were skipped. */
    v_store(sums, v_if_less(lane_bounds, minimum, v_all(INFINITY), minimum));
}
