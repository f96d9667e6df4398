/* One round of barycentre averaging: aligns each member with the centre, and sums their frames. */
#include "internal.h"

enum { MAX_LANE_CELLS = 1 << 15 }; /* larger tables would not stay in the cache, one to a lane */

static int fits_lanes(int32_t m, int32_t n) { return (uint64_t)m * n <= MAX_LANE_CELLS; }

static size_t count_series_columns(int32_t length) { return round_up(length, SERIES_COLUMNS); }

size_t bp_add_matches_scratch_bytes(int32_t m, int32_t max_length, int32_t dims)
{
    const uint64_t pair_bytes = (uint64_t)bp_align_pair_scratch_bytes(m, max_length, dims) +
                                sizeof(double) * m * (uint64_t)max_length +
                                sizeof(intptr_t[2]) * ((uint64_t)m + max_length);
    const uint64_t vector_count = (m + (uint64_t)2) * (count_series_columns(max_length) + 3);
    const uint64_t lane_bytes = fits_lanes(m, max_length) ? vector_count * BP_ALIGNMENT : 0;
    return saturate_size(MAX(pair_bytes, lane_bytes) + 4 * BP_ALIGNMENT);
}

static inline void add_frame(const bp_sequence *member, size_t frame, size_t row, double *sums,
                             double *counts)
{
    const size_t dims = member->dims;
    for (size_t dim = 0; dim < dims; dim++)
        sums[row * dims + dim] += load_value(member, frame * dims + dim);
    counts[row]++;
}

/* Backtracks one lane's table from its last cell, and adds the member's value at each match. */
static void add_series_path(const series_job *job, size_t lane_count, size_t lane, size_t length,
                            double *sums, double *counts)
{
    const ptrdiff_t left = -lane_count, up = left * job->stride;
    size_t row = job->row_count - 1, column = length - 1;
    const double *cell = job->tables + (row * job->stride + column) * lane_count + lane;
    while (1) {
        sums[row] += job->references[column * lane_count + lane];
        counts[row]++;
        if (row + column == 0)
            return;
        /* With no branch to mispredict. As in bp_align_pair, a tie goes diagonally, or up. */
        const double diagonal_sum = cell[up + left], up_sum = cell[up], left_sum = cell[left];
        const ptrdiff_t moves_up = !(left_sum < MIN(up_sum, diagonal_sum));
        const ptrdiff_t moves_left = (moves_up ^ 1) | !(up_sum < diagonal_sum);
        cell += (-moves_up & up) + (-moves_left & left);
        row -= moves_up;
        column -= moves_left;
    }
}

/* bp_add_matches for short, plain series, with one member in each lane. */
static void add_series_matches(int isa, int metric, const bp_sequence *centre,
                               const bp_sequence *members, const int32_t *lengths, size_t count,
                               int32_t max_length, double *sums, double *counts, void *scratch)
{
    const loops *isa_loops = bp_get_loops(isa);
    const size_t lane_count = isa_loops->double_lanes, m = centre->frames;
    const size_t vector_bytes = lane_count * sizeof(double);
    series_job job = {.metric = metric, .row_count = m};
    job.stride = 1 + count_series_columns(max_length);
    job.query = allocate_scratch(&scratch, m * vector_bytes);
    job.column = allocate_scratch(&scratch, m * vector_bytes);
    job.references = allocate_scratch(&scratch, job.stride * vector_bytes);
    /* An infinite row above the tables, and a column to their left, keep the paths inside. */
    double *border = allocate_scratch(&scratch, (1 + m) * job.stride * vector_bytes);
    job.tables = border + (job.stride + 1) * lane_count;
    for (size_t index = 0; index < job.stride * lane_count; index++)
        border[index] = INFINITY;
    for (size_t row = 0; row < m; row++)
        for (size_t lane = 0; lane < lane_count; lane++) {
            job.query[row * lane_count + lane] = load_value(centre, row);
            border[(1 + row) * job.stride * lane_count + lane] = INFINITY;
        }

    for (size_t first = 0, offset = 0; first < count; first += lane_count) {
        const size_t member_count = MIN(lane_count, count - first);
        memset(job.references, 0, job.stride * vector_bytes);
        job.column_count = 0;
        for (size_t lane = 0; lane < member_count; lane++) {
            for (int32_t frame = 0; frame < lengths[first + lane]; frame++)
                job.references[frame * lane_count + lane] = load_value(members, offset++);
            job.column_count = MAX(job.column_count, count_series_columns(lengths[first + lane]));
        }
        isa_loops->fill_series_tables(&job);
        for (size_t lane = 0; lane < member_count; lane++)
            add_series_path(&job, lane_count, lane, lengths[first + lane], sums, counts);
    }
}

int32_t bp_add_matches(int isa, const bp_options *options, const bp_sequence *centre,
                       const bp_sequence *members, const int32_t *lengths, int32_t count,
                       double *sums, double *counts, void *scratch)
{
    int32_t max_length = 0;
    for (int32_t index = 0; index < count; index++)
        max_length = MAX(max_length, lengths[index]);
    if (count > 1 && is_plain_series(options, centre->dims) &&
        fits_lanes(centre->frames, max_length) && bp_find_invalid_frame(centre) < 0 &&
        bp_find_invalid_frame(members) < 0) {
        add_series_matches(isa, options->metric, centre, members, lengths, count, max_length, sums,
                           counts, scratch);
        return -1;
    }
    const size_t frame_bytes = (size_t)members->dims * (members->is_double ? 8 : 4);
    bp_sequence member = {members->values, members->is_double, 0, members->dims};
    for (int32_t index = 0; index < count; index++) {
        member.values = (const char *)member.values + member.frames * frame_bytes;
        member.frames = lengths[index];
        const size_t m = centre->frames, n = member.frames;
        void *member_scratch = scratch;
        double *table = allocate_scratch(&member_scratch, m * n * sizeof(double));
        intptr_t(*path)[2] = allocate_scratch(&member_scratch, (m + n) * sizeof *path);
        int32_t length;
        if (!(bp_align_pair(isa, options, centre, &member, table, *path, &length, NULL,
                            member_scratch) < INFINITY))
            return index;
        for (size_t offset = m + n - length; offset < m + n; offset++) {
            add_frame(&member, path[offset][1], path[offset][0], sums, counts);
            if (offset + 1 < m + n && path[offset + 1][0] == path[offset][0] + 2) {
                add_frame(&member, path[offset][1], path[offset][0] + 1, sums, counts);
                add_frame(&member, path[offset + 1][1], path[offset][0] + 1, sums, counts);
            }
        }
    }
    return -1;
}
