/* Streaming subsequence DTW: advances every reference's paths by one query frame.
 *
 * A path matches each reference frame once, while the query advances by one frame or, at the warp
 * cost, by none or two. It may begin at any query frame. Costs are computed only as far along a
 * group as some path is still under its bound.
 */

typedef struct {
    vec total, squared, duration;
} path_state;

/* `best`, or `other` where that is cheaper after `penalty`. It has advanced `step` frames. */
INLINE path_state select_path(path_state best, path_state other, vec penalty, float step)
{
    const vec total = v_add(other.total, penalty);
    return (path_state){
        v_min(total, best.total),
        v_if_less(total, best.total, other.squared, best.squared),
        v_if_less(total, best.total, v_add(other.duration, v_all(step)), best.duration),
    };
}

/* Fills ends[BP_MATCH_FIELDS] with each lane's match. */
INLINE void match_group(const int has_costs, const match_job *job, int32_t group, vec *ends)
{
    const bp_bank *bank = job->bank;
    bp_stream *stream = job->stream;
    const size_t start = bank->starts[group], stride = bank->starts[bank->groups];
    const int newest = stream->newest, oldest = !newest;
    /* The new row replaces the oldest, one column behind where that is read. */
    const path_state *previous = (path_state *)stream->paths + newest * stride + start;
    path_state *current = (path_state *)stream->paths + oldest * stride + start;
    int32_t *extent = stream->extents + oldest * bank->groups + group;
    const int32_t previous_extent = MAX(*extent, stream->extents[newest * bank->groups + group]);
    const vec infinity = v_all(INFINITY), zero = v_all(0);
    const vec lengths = load_group_lengths(bank, group);
    const int32_t min_length = bank->lengths[group * LANES];
    const int32_t max_length = bank->lengths[group * LANES + LANES - 1];
    vec *costs = (vec *)job->costs + (has_costs ? start : 0);

    ends[BP_DISTANCE] = ends[BP_SQUARED] = ends[BP_FRAME_COST] = infinity;
    ends[BP_DURATION] = zero;
    path_state path = {zero, zero, v_all(1)}, skipped = path;
    int32_t column = 0, alive = 0;
    for (; column < max_length && column <= MAX(previous_extent, alive); column++) {
        const vec *fields = (const vec *)stream->columns + (start + column) * BP_COLUMN_FIELDS;
        const vec weight = fields[BP_WEIGHT];
        if (column) {
            const vec penalty = v_mul(weight, v_all(stream->warp_cost));
            path.total = v_add(path.total, penalty);
            path = select_path(path, previous[column - 1], zero, 1);
            path = select_path(path, skipped, penalty, 2);
        }
        if (!has_costs && column % TILE_COLUMNS == 0)
            compute_costs(1, bank, group, job->query, column, column + 1, costs, 0);
        /* Only for a frame that a live path reaches, so that no lane depends on another. */
        const vec reached_cost = v_if_less(path.total, infinity, costs[column], infinity);
        ends[BP_FRAME_COST] =
            v_min(v_if_less(zero, weight, reached_cost, infinity), ends[BP_FRAME_COST]);
        const vec weighted = v_mul(weight, costs[column]);
        path.total = v_add(path.total, weighted);
        path.total = v_if_less(path.total, fields[BP_BOUND], path.total, infinity);
        path.squared = v_fma(weighted, costs[column], path.squared);
        skipped = current[column];
        current[column] = path;
        if (v_all_less(v_all(FLT_MAX), path.total))
            continue;
        alive = column + 1;
        if (alive >= min_length) {
            const vec frames_left = v_abs(v_sub(lengths, v_all(alive))), one = v_all(1);
            ends[BP_DISTANCE] = v_if_less(frames_left, one, path.total, ends[BP_DISTANCE]);
            ends[BP_SQUARED] = v_if_less(frames_left, one, path.squared, ends[BP_SQUARED]);
            ends[BP_DURATION] = v_if_less(frames_left, one, path.duration, ends[BP_DURATION]);
        }
    }
    ends[BP_SQUARED] = v_if_less(ends[BP_DISTANCE], infinity, ends[BP_SQUARED], infinity);
    ends[BP_DURATION] = v_if_less(ends[BP_DISTANCE], infinity, ends[BP_DURATION], zero);
    *extent = alive;
    stream->cells += (int64_t)column * LANES;
}

static TARGET void match_frame(const match_job *job)
{
    const bp_bank *bank = job->bank;
    for (int32_t group = 0; group < bank->groups; group++) {
        vec ends[BP_MATCH_FIELDS];
        if (job->query)
            match_group(0, job, group, ends);
        else
            match_group(1, job, group, ends);
        for (int field = 0; field < BP_MATCH_FIELDS; field++) {
            float values[LANES], *matches = job->matches + (size_t)field * bank->count;
            v_store(values, ends[field]);
            for (int lane = 0; lane < LANES; lane++)
                if (bank->lengths[group * LANES + lane])
                    matches[bank->indices[group * LANES + lane]] = values[lane];
        }
    }
    job->stream->newest = !job->stream->newest;
}
